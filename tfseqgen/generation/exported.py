"""A CTranslate2 export, used as a generator is. It needs no TensorFlow."""

import collections.abc
import concurrent.futures
import itertools
import queue
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from tfseqgen import samplers
from tfseqgen.data.arriving_lines import ArrivingLines
from tfseqgen.data.messages import read_messages, shortened
from tfseqgen.data.prompts import Chat
from tfseqgen.errors import InputError, LostTextWarning, require_choice, require_count
from tfseqgen.export.options import QUANTIZATIONS_OF
from tfseqgen.generation.outputs import (
    FinishReason,
    Generation,
    Stream,
    longest_prompt,
    warn_of_unfinished,
)
from tfseqgen.pretrained.names import is_export
from tfseqgen.storage import PathLike

_INPUTS_AT_ONCE = 1024
_SEEDS = 2**32


class ExportedGenerator:
    """The model in a folder that `export(format="ctranslate2")` wrote. No code in it is run.

    It has a generator's `generate`, `generate_scored`, `iter_generate` and `stream`. They take
    `Greedy`, `Random` and `Beam`, and every control but `banned_words`, `prefix` and the
    constraints.

    A stop string cuts an output only after it has been written.

    Args:
        quantization: "int8" rounds the weights of a float32 export as they are loaded.
    """

    domains: tuple[str, ...] = ()  # The export has fixed the one that it writes.

    def __init__(self, folder: PathLike, *, quantization: str | None = None) -> None:
        if not is_export(folder):
            raise InputError(f"{folder}: is no folder of ours for CTranslate2")
        if quantization is not None:
            require_choice("quantization", quantization, QUANTIZATIONS_OF["ctranslate2"])
        self.folder, self._quantization = Path(folder), quantization
        self._runner = self._load()
        self._settings = self._runner.settings
        self._scratch: Any = None
        self.is_conditional: bool = self._settings["is_conditional"]
        self._closing = int(self._settings["forces_end"])  # The engine does not count that token.
        self.max_length: int = self._settings["max_length"] + self._closing
        self.max_source_length: int = self._settings["max_source_length"]
        self.chat: bool = self._settings.get("chat", False)

    @classmethod
    def of(cls, model: Any, *, quantization: str = "int8", **options: Any) -> Self:
        """Export a generator to a temporary folder, which lasts as long as the result.

        Args:
            options: `to` and `schema=False`, as for `export`.
        """
        scratch = tempfile.TemporaryDirectory()
        folder = Path(scratch.name, "export")
        model.export(folder, format="ctranslate2", quantization=quantization, **options)
        exported = cls(folder)
        exported._scratch = scratch
        return exported

    @staticmethod
    def can_run(model: Any) -> bool:
        """Return whether CTranslate2 can run a generator."""
        from tfseqgen.export.ctranslate2.export import check_expressible  # It imports TensorFlow.

        try:
            check_expressible(model)
        except InputError:
            return False
        return model.schema is None

    @property
    def weight_bytes(self) -> int:
        return (self.folder / "model.bin").stat().st_size

    @property
    def default_sampler(self) -> samplers.Sampler:
        return samplers.Greedy() if self.is_conditional else samplers.Random()

    @property
    def system_prompt(self) -> str | None:
        """The system prompt of every prompt that has none."""
        return self._settings["system_prompt"]

    @system_prompt.setter
    def system_prompt(self, text: str) -> None:
        if not self._settings["is_pretrained"] and text != self.system_prompt:
            raise InputError("a model from scratch knows only the system prompts that it learned")
        if self._settings.get("template") and not self.chat:
            raise InputError("a system prompt needs the chat template, which this model has off")
        (message,) = read_messages([{"role": "system", "content": text}], "system")
        self._settings["system_prompt"] = message["content"]

    def domain_index(self, name: str | None) -> int:
        if name is not None:
            raise InputError(f"an export writes the domain that it was made for, and not {name!r}")
        return 0

    def generate(self, inputs: Iterable[Any], **options: Any) -> list[str]:
        """Return one output for each input, as `Generator.generate` does."""
        return [best.text for (best,) in self.iter_generate(inputs, **options)]

    def generate_scored(self, inputs: Iterable[Any], **options: Any) -> list[list[Generation]]:
        """Return each input's output, with its log-probability and its `finish_reason`."""
        return list(self.iter_generate(inputs, **options))

    def iter_generate(self, inputs: Iterable[Any], **options: Any) -> Iterator[list[Generation]]:
        """Yield the results of `generate_scored`, a few hundred at a time."""
        if isinstance(inputs, str):
            raise InputError("give a list of inputs, and not one text")
        stop, options = _stop_strings(options), self._engine_options(**options)
        answers = (self._answer(batch, stop, options) for batch in _batches(inputs))
        return self._reported(answers, options)

    def stream(self, text: Any, **options: Any) -> Stream:
        """Yield the output for one text or conversation, in pieces as it is written."""
        stop, options = _stop_strings(options), self._engine_options(**options)
        if options["beam_size"] > 1:
            raise InputError(
                "a beam has no output until its search ends: stream greedily, or sample"
            )
        is_cut = (
            isinstance(text, Chat)
            and self._runner.length_of(text.messages) > self.max_source_length
        )
        return Stream(self._pieces(text, stop, options), input_truncated=is_cut)

    def opening_log_probs(self, inputs: Sequence[Any], openings: Sequence[str]) -> np.ndarray:
        """Return the log-probability that each input's output begins as one of the texts does."""
        prompts = [x.messages if isinstance(x, Chat) and x.messages else x for x in inputs]
        return self._runner.opening_log_probs(prompts, openings)

    def recent_turns(self, prompt: Chat) -> str:
        """Return a conversation without the oldest turns, if those leave its reply no room."""
        total = self._settings["max_total_length"]
        limit = longest_prompt(self.max_source_length, self.max_length, total)
        return Chat(shortened(prompt.messages, lambda rest: self._runner.length_of(rest) <= limit))

    def _load(self, **threads: int) -> Any:
        try:
            from tfseqgen.export.ctranslate2.runner import Runner
        except ImportError as error:
            raise InputError("this needs CTranslate2: pip install ctranslate2") from error
        try:
            kind = self._quantization or "default"
            return Runner(self.folder, compute_type=kind, **threads)
        except Exception as error:  # Its engine and its tokenizers have no classes for these.
            raise InputError(f"{self.folder}: cannot load the export: {error}") from error

    def _engine_options(
        self,
        *,
        to: str | None = None,
        sampler: samplers.Sampler | None = None,
        max_length: int | None = None,
        sentences: bool | None = None,
        min_length: int | None = None,
        repetition_penalty: float | None = None,
        no_repeat_ngram_size: int | None = None,
        stop: Any = None,
        banned_words: Any = None,
        prefix: str | None = None,
        schema: Any = None,
        regex: str | None = None,
        choices: Any = None,
    ) -> dict[str, Any]:
        self.domain_index(to)
        if schema not in (None, False) or regex is not None or choices is not None:
            raise InputError("CTranslate2 has no schema, regex or choices: use the .keras model")
        if banned_words or prefix:
            raise InputError("CTranslate2 has no banned words and no prefix: use the .keras model")
        if max_length is not None and require_count("max_length", max_length) > self.max_length:
            raise InputError(
                f"max_length is {max_length}, but the model's own limit is {self.max_length}"
            )
        least = self._runner.min_length_name
        controls = {
            least: min_length,
            least.replace("min", "max"): max_length and max(max_length - self._closing, 1),
            "repetition_penalty": repetition_penalty,
            "no_repeat_ngram_size": no_repeat_ngram_size,
            "sentences": sentences,
        }
        given = {name: value for name, value in controls.items() if value is not None}
        return {"return_scores": True, **self._search(sampler or self.default_sampler), **given}

    def _search(self, sampler: Any) -> dict[str, Any]:
        if type(sampler) is samplers.Beam and sampler.n_best == 1:
            return {"beam_size": sampler.width, "length_penalty": sampler.length_penalty}
        options = {"beam_size": 1, "length_penalty": 0}
        if type(sampler) is samplers.Greedy:
            return options
        if type(sampler) is not samplers.Random:
            raise InputError(f"CTranslate2 cannot search by {sampler!r}: use the .keras model")
        if sampler.seed is not None:
            self._seed(sampler.seed)
        cut_offs = {"sampling_topk": sampler.top_k or 0, "sampling_topp": sampler.top_p or 1}
        return {**options, "sampling_temperature": sampler.temperature, **cut_offs}

    def _seed(self, seed: int) -> None:
        import ctranslate2

        ctranslate2.set_random_seed(seed % (_SEEDS - 1))
        # A thread takes the seed only at its first draw, and two would share the batches by chance.
        fresh = self._load(inter_threads=1)
        self._runner.network, self._runner.workers = fresh.network, fresh.workers

    def _answer(
        self, inputs: Sequence[Any], stop: list[str], options: dict[str, Any]
    ) -> list[Generation]:
        prompts = [x.messages if isinstance(x, Chat) and x.messages else x for x in inputs]
        try:
            outputs = self._runner.answer(prompts, **options)
        except (ValueError, TypeError) as error:
            raise InputError(str(error)) from error
        results = []
        for text, reason, is_truncated, log_prob in outputs:
            kept = _before_any(text, stop)
            results.append(
                Generation(kept, log_prob, reason if kept == text else "stop", is_truncated)
            )
        return results

    def _reported(
        self, batches: Iterable[list[Generation]], options: dict[str, Any]
    ) -> Iterator[list[Generation]]:
        unfinished, truncated, line = [], [], 0
        for line, output in enumerate(itertools.chain.from_iterable(batches), 1):
            unfinished += [line] * (output.finish_reason == "length")
            truncated += [line] * output.input_truncated
            yield [output]
        if truncated:
            warnings.warn(
                f"{len(truncated)} of {line} inputs were cut to {self.max_source_length} tokens; "
                f"the first is line {truncated[0]}",
                LostTextWarning,
                stacklevel=2,
            )
        if unfinished:
            given = options.get("max_length") or options.get("max_decoding_length")
            limit = given + self._closing if given else self.max_length
            warn_of_unfinished(len(unfinished), line, unfinished[0], limit)

    def _pieces(
        self, text: Any, stop: list[str], options: dict[str, Any]
    ) -> collections.abc.Generator[str, None, FinishReason]:
        steps: queue.SimpleQueue = queue.SimpleQueue()
        is_closed, sent = False, ""

        def take(step: Any) -> bool:
            steps.put(step.token)
            return is_closed

        # Other models rewrite their tokens afterwards, and so give their output in one piece.
        splits = options.get("sentences", self._settings["sentences"]) and not isinstance(
            text, Chat
        )
        if self._settings["is_pretrained"] and not splits:
            options = {**options, "callback": take}
        with concurrent.futures.ThreadPoolExecutor(1) as worker:
            answer = worker.submit(self._answer, [text], stop, options)
            answer.add_done_callback(lambda _: steps.put(None))
            try:
                for settled in self._settled_texts(iter(steps.get, None), stop):
                    yield settled[len(sent) :]
                    sent = settled
            finally:
                is_closed = True
        (output,) = answer.result()
        if len(output.text) > len(sent):
            yield output.text[len(sent) :]
        return output.finish_reason

    def _settled_texts(self, tokens: Iterable[str], stop: list[str]) -> Iterator[str]:
        """Yield ever longer beginnings of an output, which no later token can change."""
        so_far, written, settled = [], "", ""
        held_back = max(map(len, stop), default=1) - 1
        for token in tokens:
            so_far.append(token)
            earlier, written = written.rstrip("\ufffd"), self._runner.target.join(so_far)
            if _before_any(written, stop) != written:
                return
            longer = earlier[: max(len(earlier) - held_back, 0)].rstrip()
            if written.startswith(longer) and len(longer) > len(settled):
                yield (settled := longer)


def _batches(inputs: Any) -> Iterable[Sequence[Any]]:
    if isinstance(inputs, ArrivingLines):
        return inputs.batches()
    rest = iter(inputs)
    return iter(lambda: list(itertools.islice(rest, _INPUTS_AT_ONCE)), [])


def _stop_strings(options: dict[str, Any]) -> list[str]:
    stop = options.get("stop") or []
    return [stop] if isinstance(stop, str) else list(stop)


def _before_any(text: str, stop: list[str]) -> str:
    return text[: min((text.find(x) for x in stop if x in text), default=len(text))]
