"""A generator as a SavedModel."""

from collections.abc import Callable

import tensorflow as tf

from tfseqgen import storage
from tfseqgen.engine.export import TEXTS, export_functions
from tfseqgen.generation.generate_function import GenerateFunction, row_keys, text_hashes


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
    fixed_seed = getattr(function.sampler, "seed", None)

    def serve(text: tf.Tensor) -> dict[str, tf.Tensor]:
        seed = tf.random.uniform([], 0, 2**62, tf.int64) if fixed_seed is None else fixed_seed
        outputs, log_probs, _ = function.graph(text, row_keys(text_hashes(text), seed), domain)
        answer = {"text": outputs[:, 0], "log_prob": log_probs[:, 0]}
        if function.sampler.n_best > 1:
            answer.update(n_best_text=outputs, n_best_log_prob=log_probs)
        return answer

    return serve
