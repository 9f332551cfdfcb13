from typing import Any, Self

import keras
import tensorflow as tf

from tfseqgen.data.batching import Columns
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Prompts
from tfseqgen.data.ids import PADDING_ID
from tfseqgen.data.lines import Lines
from tfseqgen.engine.logs import mean_log
from tfseqgen.errors import InputError
from tfseqgen.generation.condition import Condition
from tfseqgen.generation.generator import Generator
from tfseqgen.networks.packing import Packing
from tfseqgen.objectives.objective import ExampleTypes, Prepared
from tfseqgen.objectives.rollout import Sampling
from tfseqgen.objectives.rollout_objective import RolloutObjective
from tfseqgen.ops.divergence import Logits, softmax_kl
from tfseqgen.ops.gradients import without_gradients
from tfseqgen.teaching.prompts import Template

_SOURCES = "teacher_source"


@keras.saving.register_keras_serializable(package="tfseqgen")
class Distillation(RolloutObjective):
    """Matches a teacher's next-token distributions (Agarwal et al., 2024).

    The loss is the sum over an output's tokens of KL(teacher || student): (1 - `on_policy`) times
    that on the data's targets, plus `on_policy` times that on the student's own samples. No
    gradient flows through the sampling. It logs `teacher_kl`, in nats per token.

    Args:
        teacher: a generator with the student's tokens. It does not learn.
        on_policy: from 0 to 1. Prompts with no targets need 1.
        reverse: use KL(student || teacher), which suits a student too small to cover the teacher.
        prompt: what the teacher reads, with `{text}` for the student's input.
    """

    takes: ExampleTypes = (Pairs, PlainTexts, Prompts)

    def __init__(
        self,
        teacher: Generator,
        *,
        on_policy: float = 0.5,
        reverse: bool = False,
        prompt: str = "{text}",
        num_samples: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_samples=num_samples, **kwargs)
        if not isinstance(teacher, Generator):
            raise InputError(
                f"Distillation needs a generator's own logits, and not {teacher!r:.60}"
            )
        if not 0 <= on_policy <= 1:
            raise InputError(f"on_policy must lie between 0 and 1, not {on_policy!r}")
        self.teacher, self.on_policy, self.reverse = teacher, on_policy, reverse
        self.prompt = Template(prompt).text
        self.teacher_kl = mean_log("teacher_kl", higher_is_better=False)
        self.learns_targets = on_policy < 1
        if self.learns_targets:
            self.takes = (Pairs, PlainTexts)

    @property
    def weights_to_train(self) -> list[keras.Variable]:
        return []

    def attach(self, model: Generator) -> None:
        check_same_tokens(model, self.teacher)

    def own_columns(self, model: Generator, examples: Examples, columns: Columns) -> Columns:
        if "source" not in columns:
            return {}
        sources = getattr(columns["source"], "texts", examples.inputs)
        prompts = Lines(map(Template(self.prompt).fill, sources))
        return {_SOURCES: self.teacher.preprocessor.encode_sources(prompts)}

    def samplings(self, *, training: bool) -> dict[str, Sampling]:
        return super().samplings(training=training) if self.on_policy else {}

    def rewards(self, model: Generator, batch: Any, rollout: Any, *, training: bool) -> tf.Tensor:
        return rollout.rewards

    def loss(self, model: Generator, prepared: Prepared, *, training: bool) -> tf.Tensor:
        loss = 0.0
        if self.on_policy < 1:
            loss += (1 - self.on_policy) * self._kl(
                model, prepared, prepared["target_ids"], 1, training
            )
        if self.on_policy:
            loss += self.on_policy * self._kl(
                model, prepared, prepared["rollout"].ids, self.num_samples, training
            )
        return loss

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "teacher": keras.saving.serialize_keras_object(self.teacher),
            "on_policy": self.on_policy,
            "reverse": self.reverse,
            "prompt": self.prompt,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(
            **{**config, "teacher": keras.saving.deserialize_keras_object(config["teacher"])}
        )

    def _kl(
        self, model: Generator, batch: Prepared, ids: tf.Tensor, repeats: int, training: bool
    ) -> tf.Tensor:
        """Return the mean over the outputs `ids` of the KL that is summed over their tokens."""
        packing, condition = (
            Packing(tf.not_equal(ids, PADDING_ID)),
            model.condition(batch).repeated(repeats),
        )

        def logits_of(generator: Generator, condition: Condition, training: bool) -> Logits:
            hidden = packing.pack(generator.hidden_states(condition, ids, training=training))
            return generator.head.factored_logits(generator.backbone, hidden)

        student = logits_of(model, condition, training)
        with without_gradients():
            own_ids = batch.get(f"{_SOURCES}_ids", condition.ids)
            teacher = logits_of(
                self.teacher, Condition(condition.count, own_ids, None, condition.repeats), False
            )
        kl = softmax_kl(student, teacher, reverse=self.reverse)
        self.teacher_kl.update_state(kl)
        return tf.reduce_sum(kl) / tf.cast(tf.shape(ids)[0], tf.float32)


def check_same_tokens(student: Generator, teacher: Generator) -> None:
    """Raise `InputError` unless each of the two models' logits stands for the same token."""
    if student.head.copies or teacher.head.copies or teacher.domains:
        raise InputError("the KL to a teacher takes no copy head, and no teacher with domains")
    tokenizers = student.target_tokenizer, teacher.target_tokenizer
    ends = [getattr(getattr(x, "id_map", None), "end", None) for x in tokenizers]
    if tokenizers[0].vocabulary != tokenizers[1].vocabulary or ends[0] != ends[1]:
        raise InputError(
            "the KL to a teacher needs a student with its very tokens. With others, have the "
            "student learn the teacher's outputs, as `distill` does by default"
        )
