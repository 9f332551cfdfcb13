"""The methods by which a generator is used: texts in and texts out, or an export."""

import json
from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np
import tqdm

from tfseqgen import samplers
from tfseqgen.constraints.constraint import Constraint
from tfseqgen.data.arriving_lines import ArrivingLines
from tfseqgen.data.prompts import Chat
from tfseqgen.data.texts import Texts
from tfseqgen.errors import InputError, require_choice
from tfseqgen.export.checking import Check
from tfseqgen.export.ctranslate2.export import export_to_ctranslate2
from tfseqgen.export.gguf.export import export_to_gguf
from tfseqgen.export.options import EXPORT_FORMATS, QUANTIZATIONS_OF
from tfseqgen.export.saved_model import export_note, export_saved_model
from tfseqgen.export.transformers import export_adapters, export_to_transformers
from tfseqgen.generation import streaming
from tfseqgen.generation.controls import ControlOptions, Controls
from tfseqgen.generation.generate_function import GenerateFunctions
from tfseqgen.generation.outputs import Generation, Stream, longest_prompt
from tfseqgen.generation.paragraphs import Splitting
from tfseqgen.generation.request import Request
from tfseqgen.generation.token_model import TokenModel
from tfseqgen.storage import PathLike


class TextInterface(TokenModel):
    """The part of `Generator` that takes and gives text."""

    _generate_functions: GenerateFunctions

    @property
    def export_note(self) -> str:
        """What a user must know of the model's SavedModel, if anything."""
        return export_note(self)

    @property
    def default_sampler(self) -> samplers.Sampler:
        return samplers.Greedy() if self.is_conditional else samplers.Random()

    @property
    def schema(self) -> dict[str, Any] | None:
        """The JSON Schema that every output obeys. It is saved with the model, and can be set."""
        return None if self.preprocessor.schema is None else json.loads(self.preprocessor.schema)

    @schema.setter
    def schema(self, schema: Any) -> None:
        constraint = Constraint.of(schema)
        if constraint is not None:  # Refuses one that the model cannot write.
            self._generate_functions.guide_for(constraint)
        self.preprocessor.schema = constraint.schema if constraint else None

    def generate(
        self,
        inputs: Texts,
        *,
        to: str | None = None,
        sampler: samplers.Sampler | None = None,
        max_length: int | None = None,
        sentences: bool | None = None,
        **controls: Unpack[ControlOptions],
    ) -> list[str]:
        """Return one output for each input, in order. The unknown token is never written.

        An input is a text or a list of messages. A conversation that is too long for the model
        loses its oldest turns.

        A warning counts the outputs that `max_length` cut, and `generate_scored` marks each.

        Args:
            to: the domain to write, by default the last of a model that has `domains`.
            max_length: limits the outputs, in tokens, to less than the model's own limit.
            sentences: whether to split each input into sentences, answer each, and join the
                answers. By default a model does so if it learned sentence for sentence.
            min_length: the fewest tokens to write, after any prefix.
            repetition_penalty: above 1, makes the tokens written so far less likely.
            no_repeat_ngram_size: no run of this many tokens is written twice.
            banned_words: words or phrases that are never written, in any letter case.
            prefix: the text that every output begins with.
            stop: an output ends before the first of these strings.
            schema: every output is JSON that fits this JSON Schema: a dictionary, a file or a
                Pydantic class. By default it is the model's own, if it has one; False is none.
            regex: every output matches this regular expression, as a whole.
            choices: every output is one of these texts.
        """
        results = self.iter_generate(
            inputs, to=to, sampler=sampler, max_length=max_length, sentences=sentences, **controls
        )
        return [outputs[0].text for outputs in results]

    def generate_scored(
        self,
        inputs: Texts,
        *,
        to: str | None = None,
        sampler: samplers.Sampler | None = None,
        max_length: int | None = None,
        sentences: bool | None = None,
        **controls: Unpack[ControlOptions],
    ) -> list[list[Generation]]:
        """Return each input's outputs, scored and with their `finish_reason`: one, or `n_best`."""
        results = self.iter_generate(
            inputs, to=to, sampler=sampler, max_length=max_length, sentences=sentences, **controls
        )
        return list(results)

    def iter_generate(
        self,
        inputs: Texts,
        *,
        to: str | None = None,
        sampler: samplers.Sampler | None = None,
        max_length: int | None = None,
        sentences: bool | None = None,
        **controls: Unpack[ControlOptions],
    ) -> Iterator[list[Generation]]:
        """Yield the results of `generate_scored` one at a time, so that few are ever in memory.

        It first reads and checks all the inputs, to a temporary file unless they are in memory
        already. Results are then made a few thousand at a time, by the weights of that moment.
        """
        request = self._request(to, sampler, max_length, controls, sentences=sentences)
        if isinstance(inputs, ArrivingLines):
            return request.answer_batches(inputs.batches())
        return request.answer(self.preprocessor.as_inputs(inputs))

    def stream(
        self,
        text: Any,
        *,
        to: str | None = None,
        sampler: samplers.Sampler | None = None,
        max_length: int | None = None,
        sentences: bool | None = None,
        **controls: Unpack[ControlOptions],
    ) -> Stream:
        """Yield the output for one text or conversation, in pieces as it is written.

        The pieces join to what `generate` gives, and after the last one the iterator has a
        `finish_reason`. A beam cannot stream.
        """
        function = self._generate_functions.get(sampler, max_length, controls)
        if function.step_graphs is None:
            function.step_graphs = streaming.StepGraphs(function)
        if isinstance(text, list | tuple) and all(isinstance(item, str) for item in text):
            raise InputError("stream takes one text, and not a list of them")
        (source,) = self.preprocessor.as_inputs([text])
        request = Request(function, self.domain_index(to), sentences=sentences)
        return streaming.stream(request, function.step_graphs, source)

    def predict(
        self,
        x: Texts,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        *,
        to: str | None = None,
        sampler: samplers.Sampler | None = None,
        max_length: int | None = None,
        sentences: bool | None = None,
        **controls: Unpack[ControlOptions],
    ) -> np.ndarray:
        """Run `generate` under Keras's name.

        Args:
            batch_size: the most texts to work on at once.
            verbose: 1 or 2 shows a progress bar.
        """
        inputs = self.preprocessor.as_inputs(x)
        request = self._request(
            to, sampler, max_length, controls, sentences=sentences, batch_size=batch_size
        )
        results = tqdm.tqdm(
            request.answer(inputs), total=len(inputs), disable=verbose in (0, "auto")
        )
        return np.array([outputs[0].text for outputs in results], object)

    def predict_on_batch(self, x: Texts) -> np.ndarray:
        return self.predict(x)

    def export(
        self,
        filepath: PathLike,
        *,
        format: str = "savedmodel",
        to: str | None = None,
        sampler: samplers.Sampler | None = None,
        max_length: int | None = None,
        sentences: bool | None = None,
        quantization: str | None = None,
        check: bool = True,
        **controls: Unpack[ControlOptions],
    ) -> Check | None:
        """Write a SavedModel that needs only TensorFlow and answers as `generate` does.

        Its `serving_default(text=)` takes strings [batch] and gives `text`, `log_prob`,
        `finish_reason` and `input_truncated`. That one writes the domain `to`, and each domain also
        has a signature `to_NAME`.

        Args:
            format: or "ctranslate2", or for a pretrained model "transformers", "adapters" or
                "gguf". With those, the search is chosen when they run.
            quantization: for CTranslate2, "float32" or "int8". For GGUF, "float16", "int8" or
                "float32". The first is the default.
            check: run the export on a few inputs, if its engine is installed, and raise
                `InputError` if it answers otherwise than the model. It returns the outcome.
        """
        domain = self.domain_index(to)
        require_choice("format", format, EXPORT_FORMATS)
        if format in QUANTIZATIONS_OF:
            kinds = QUANTIZATIONS_OF[format]
            quantization = require_choice(
                f"for {format}, quantization", quantization or kinds[0], kinds
            )
        elif quantization is not None:
            raise InputError("quantization is for the formats ctranslate2 and gguf")
        if sentences is not None and format not in ("savedmodel", "ctranslate2"):
            raise InputError("sentences is for the formats savedmodel and ctranslate2")
        if format == "savedmodel":
            function = self._generate_functions.get(sampler, max_length, controls)
            splitting = function.splitting(sentences)
            export_saved_model(function, domain, splitting, filepath, check=check)
            return None
        splitting = Splitting.of(self.preprocessor, sentences)
        chosen = Controls.of(controls, self.preprocessor.schema)
        schema = chosen.constraint.schema if chosen.constraint else None
        if (
            sampler
            or max_length
            or chosen != Controls(constraint=chosen.constraint if schema else None)
        ):
            raise InputError(
                f"in {format}, the sampler, the length and the controls are chosen in generate()"
            )
        if schema and format != "gguf":
            raise InputError(
                f"{format} cannot hold a model to a schema: export a SavedModel or gguf, or set "
                "the schema aside with schema=False (--no-schema)"
            )
        if quantization is None:
            write = export_adapters if format == "adapters" else export_to_transformers
            return write(self, filepath, check=check)
        if format == "gguf":
            return export_to_gguf(
                self, filepath, quantization=quantization, schema=schema, check=check
            )
        settings: dict[str, Any] = {"domain": domain, "sentences": splitting.is_on, "check": check}
        return export_to_ctranslate2(self, filepath, quantization=quantization, **settings)

    def check_exportable(self) -> None:
        """Raise now if a SavedModel cannot hold the model's schema, and not after its training."""
        if self.preprocessor.schema is not None:
            self._generate_functions.get(None, None).check_exportable()

    def recent_turns(self, prompt: Chat) -> str:
        """Return a conversation without the oldest turns, if those leave its reply no room."""
        limits = self.max_source_length, self.max_length, self.preprocessor.max_total_length
        return self.preprocessor.within(prompt, longest_prompt(*limits))

    def _request(
        self,
        to: str | None,
        sampler: samplers.Sampler | None,
        max_length: int | None,
        controls: ControlOptions,
        **settings: Any,
    ) -> Request:
        if isinstance(sampler, samplers.BestOf):
            settings["best_of"], sampler = sampler, sampler.sampler
        function = self._generate_functions.get(sampler, max_length, controls)
        return Request(function, self.domain_index(to), **settings)
