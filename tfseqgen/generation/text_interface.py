"""The methods by which a generator is used: texts in and texts out, or an export."""

from collections.abc import Iterator, Sequence
from typing import Any, Unpack

import numpy as np
import tqdm

from tfseqgen import samplers
from tfseqgen.data.arriving_lines import ArrivingLines
from tfseqgen.data.texts import Texts, as_sequence
from tfseqgen.errors import InputError, require_choice
from tfseqgen.generation import streaming
from tfseqgen.generation.backbone_model import BackboneModel
from tfseqgen.generation.controls import ControlOptions, Controls
from tfseqgen.generation.ctranslate2.export import export_to_ctranslate2
from tfseqgen.generation.export import export_generator
from tfseqgen.generation.generate_function import GenerateFunction, GenerateFunctions
from tfseqgen.generation.options import EXPORT_FORMATS, QUANTIZATIONS
from tfseqgen.generation.request import Generation, Request
from tfseqgen.pretrained.generator_backbone import GeneratorBackbone
from tfseqgen.storage import PathLike
from tfseqgen.tokenizers.tokenizer import Tokenizer


class TextInterface(BackboneModel):
    """Each gets a generate function, which runs the network that `Generator` defines."""

    domains: tuple[str, ...] = ()
    is_conditional: bool
    generate_function_type = GenerateFunction

    def __init__(
        self, source_tokenizer: Tokenizer, target_tokenizer: Tokenizer, **kwargs: Any
    ) -> None:
        super().__init__(source_tokenizer, target_tokenizer, **kwargs)
        self._generate_functions = GenerateFunctions(self)

    @property
    def export_note(self) -> str:
        """What a user must know of its SavedModel."""
        return ""

    @property
    def default_sampler(self) -> samplers.Sampler:
        return samplers.Greedy() if self.is_conditional else samplers.Random()

    def generate(
        self,
        inputs: Texts,
        *,
        to: str | None = None,
        sampler: samplers.Sampler | None = None,
        max_length: int | None = None,
        sentences: bool = False,
        **controls: Unpack[ControlOptions],
    ) -> list[str]:
        """One output for each input, in order. The unknown token is never written.

        Args:
            to: the domain to write, by default the last of a model that has `domains`.
            max_length: limits the outputs, in tokens, to less than the model's own limit.
            sentences: split each input into sentences, answer each, and join the answers.
            min_length: the fewest tokens to write, after any prefix.
            repetition_penalty: above 1, makes the tokens written so far less likely.
            no_repeat_ngram_size: no run of this many tokens is written twice.
            banned_words: words or phrases that are never written, in any letter case.
            prefix: the text that every output begins with.
            stop: an output ends before the first of these strings.
        """
        found = self.iter_generate(
            inputs, to=to, sampler=sampler, max_length=max_length, sentences=sentences, **controls
        )
        return [outputs[0].text for outputs in found]

    def generate_scored(
        self,
        inputs: Texts,
        *,
        to: str | None = None,
        sampler: samplers.Sampler | None = None,
        max_length: int | None = None,
        sentences: bool = False,
        **controls: Unpack[ControlOptions],
    ) -> list[list[Generation]]:
        """For each input, its outputs with their log-probabilities: one, or a beam's `n_best`."""
        found = self.iter_generate(
            inputs, to=to, sampler=sampler, max_length=max_length, sentences=sentences, **controls
        )
        return list(found)

    def iter_generate(
        self,
        inputs: Texts,
        *,
        to: str | None = None,
        sampler: samplers.Sampler | None = None,
        max_length: int | None = None,
        sentences: bool = False,
        **controls: Unpack[ControlOptions],
    ) -> Iterator[list[Generation]]:
        """`generate_scored`, one result at a time, so that a corpus is never all in memory.

        It first reads and checks all the inputs, to a temporary file unless they are in memory
        already. Results are then made a few thousand at a time, by the weights of that moment.
        """
        request = self._request(to, sampler, max_length, controls, sentences=sentences)
        if isinstance(inputs, ArrivingLines):
            return request.answer_batches(inputs.batches())
        return request.answer(self._as_inputs(inputs))

    def stream(
        self,
        text: Any,
        *,
        to: str | None = None,
        sampler: samplers.Sampler | None = None,
        max_length: int | None = None,
        **controls: Unpack[ControlOptions],
    ) -> Iterator[str]:
        """The output for one text or conversation, in pieces as it is written.

        They join to what `generate` gives. A beam cannot stream.
        """
        function = self._generate_functions.get(sampler, max_length, controls)
        if function.step_graphs is None:
            function.step_graphs = streaming.StepGraphs(function)
        if isinstance(text, list | tuple) and all(isinstance(each, str) for each in text):
            raise InputError("stream takes one text, and not a list of them")
        (source,) = self._as_inputs([text])
        request = Request(function, self.domain_index(to))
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
        sentences: bool = False,
        **controls: Unpack[ControlOptions],
    ) -> np.ndarray:
        """`generate` under Keras's name.

        Args:
            batch_size: the most texts to work on at once.
            verbose: 1 or 2 shows a progress bar.
        """
        inputs = self._as_inputs(x)
        request = self._request(
            to, sampler, max_length, controls, sentences=sentences, batch_size=batch_size
        )
        found = tqdm.tqdm(request.answer(inputs), total=len(inputs), disable=verbose in (0, "auto"))
        return np.array([outputs[0].text for outputs in found], object)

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
        quantization: str | None = None,
        **controls: Unpack[ControlOptions],
    ) -> None:
        """Write a SavedModel that needs only TensorFlow and answers as `generate` does.

        Its `serving_default(text=)` takes strings [batch] and gives `text` and `log_prob`.
        That one writes the domain `to`, and each domain also has a signature `to_NAME`.

        Args:
            format: or "ctranslate2", or for a pretrained model "transformers". With those, the
                search is chosen when they run.
            quantization: for CTranslate2: "float32", the default, or "int8".
        """
        domain = self.domain_index(to)
        require_choice("format", format, EXPORT_FORMATS)
        if quantization is not None and format != "ctranslate2":
            raise InputError("quantization is for the format ctranslate2")
        if format == "savedmodel":
            function = self._generate_functions.get(sampler, max_length, controls)
            self._export_saved_model(function, domain, filepath)
        elif sampler or max_length or Controls.of(controls) != Controls():
            raise InputError(
                f"in {format}, the sampler, the length and the controls are chosen in generate()"
            )
        elif self.domains and isinstance(self.backbone, GeneratorBackbone):
            raise InputError(f"{format} cannot tell a pretrained model its domain: use savedmodel")
        elif format == "transformers":
            self._export_to_transformers(filepath)
        else:
            quantization = require_choice("quantization", quantization or "float32", QUANTIZATIONS)
            export_to_ctranslate2(self, filepath, domain=domain, quantization=quantization)

    def domain_index(self, name: str | None) -> int:
        if name is None:
            return max(len(self.domains) - 1, 0)
        if not self.domains:
            raise InputError(f"this model has no domains, so it cannot be told to write {name!r}")
        return self.domains.index(require_choice("the domain", name, self.domains))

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

    def _export_saved_model(self, function: Any, domain: int, path: PathLike) -> None:
        export_generator(function, domain, path)

    def _export_to_transformers(self, path: PathLike) -> None:
        raise InputError("only a model that began as a pretrained one can go to transformers")

    def _as_inputs(self, inputs: Texts) -> Sequence[str]:
        return as_sequence(inputs, "inputs")
