"""A generator as a SavedModel."""

from collections.abc import Callable

import tensorflow as tf

from tfseqgen import storage
from tfseqgen.engine.export import TEXTS, export_functions
from tfseqgen.generation.generate_function import GenerateFunction, settings_of
from tfseqgen.ops.keys import text_hashes


def export_generator(
    function: GenerateFunction, default_domain: int, path: storage.PathLike
) -> None:
    domains = {f"to_{name}": index for index, name in enumerate(function.model.domains)}
    signatures = {
        name: (_server(function, domain), [TEXTS])
        for name, domain in {"serving_default": default_domain, **domains}.items()
    }
    export_functions(function.model, function.model.tokenizers(), signatures, path)


def _server(function: GenerateFunction, domain: int) -> Callable:
    def serve(text: tf.Tensor) -> dict[str, tf.Tensor]:
        keys = function.exported_keys(text_hashes(text))
        outputs, log_probs, _ = function.graph(text, keys, domain, settings_of(function.sampler))
        answer = {"text": outputs[:, 0], "log_prob": log_probs[:, 0]}
        if function.sampler.n_best > 1:
            answer.update(n_best_text=outputs, n_best_log_prob=log_probs)
        return answer

    return serve
