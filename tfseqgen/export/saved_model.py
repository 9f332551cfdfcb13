"""A generator as a SavedModel, which takes text if its tokenizer can run in TensorFlow's ops."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfseqgen import storage
from tfseqgen.data.ids import END_ID
from tfseqgen.engine.export import TEXTS, export_functions
from tfseqgen.engine.paths import NOTE_FILE
from tfseqgen.export.checkpoint_text import CheckpointText
from tfseqgen.ops.graphs import compiled
from tfseqgen.ops.keys import mix_keys, text_hashes
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer

_IDS = (
    "takes input_ids and attention_mask, as int32 [batch, length], and gives output_ids, length "
    "and log_prob"
)
_IDS_NOTE = (
    f"This SavedModel {_IDS}: TensorFlow's ops cannot read its texts exactly as its tokenizer "
    "does. Tokenise and decode with the tokenizer's files in its folder."
)
_TEXT_NOTE = f"This SavedModel takes text and gives text. Its second signature, ids, {_IDS}."
_PADDED = tf.TensorSpec([None, None], tf.int32)

Answer = dict[str, tf.Tensor]
Signature = tuple[Callable[..., Answer], list[tf.TensorSpec]]


def export_note(model: Any) -> str:
    """Return what a user must know of the signatures of a checkpoint's SavedModel."""
    if not isinstance(model.source_tokenizer, PretrainedTokenizer):
        return ""
    return _TEXT_NOTE if CheckpointText.if_exact(model.preprocessor) else _IDS_NOTE


def export_saved_model(function: Any, default_domain: int, path: storage.PathLike) -> None:
    """Write a `GenerateFunction`, with a signature for the default domain and one for each."""
    model, search = function.model, function.exported_search()
    text_ops, tokenizers, files = model.preprocessor, model.tokenizers(), {}
    signatures = {}
    if note := export_note(model):
        text_ops, tokenizers = CheckpointText.if_exact(model.preprocessor), []
        files = {**model.source_tokenizer.files, NOTE_FILE: f"{note}\n".encode()}
        signatures["ids"] = _ids_signature(function, search, default_domain)
    text_graph = text_ops and _text_graph(function, search, text_ops)
    domains = {f"to_{name}": index for index, name in enumerate(model.domains)}
    for name, domain in {"serving_default": default_domain, **domains}.items():
        if text_graph is None:
            signatures[name] = _ids_signature(function, search, domain)
        else:
            signatures[name] = _text_signature(text_graph, domain)
    export_functions(model, tokenizers, signatures, path, files)


def _text_graph(function: Any, search: Callable, text_ops: Any) -> Callable[..., Answer]:
    """Return one graph from texts to answers, which the signatures of all domains share."""

    def answer(text: tf.Tensor, domain: tf.Tensor) -> Answer:
        inputs = text_ops.read({"text": text})
        ids, log_probs = search(inputs, text_hashes(text), domain)
        outputs = function.write(text_ops, text, inputs.prefixes, ids)
        return _best_and_n_best({"text": outputs, "log_prob": log_probs}, function.sampler.n_best)

    return compiled(answer, TEXTS, tf.TensorSpec([], tf.int32))


def _text_signature(text_graph: Callable[..., Answer], domain: int) -> Signature:
    return lambda text: text_graph(text, domain), [TEXTS]


def _ids_signature(function: Any, search: Callable, domain: int) -> Signature:
    preprocessor, n_best = function.preprocessor, function.sampler.n_best
    id_map = preprocessor.source_tokenizer.id_map

    def serve(input_ids: tf.Tensor, attention_mask: tf.Tensor) -> Answer:
        ids = tf.ragged.boolean_mask(id_map.our_tensor(input_ids), attention_mask > 0)
        ids = ids[:, preprocessor.kept_part()]
        outputs, log_probs = search(preprocessor.inputs_of(ids), _hashes(ids), domain)
        outputs = tf.reshape(outputs, [-1, n_best, function.max_length])
        answers = {
            "output_ids": id_map.their_tensor(outputs),
            "length": tf.math.count_nonzero(outputs > END_ID, axis=2, dtype=tf.int32),
            "log_prob": log_probs,
        }
        return _best_and_n_best(answers, n_best)

    return serve, [_PADDED, _PADDED]


def _best_and_n_best(answers: Answer, n_best: int) -> Answer:
    """Name the outputs, from tensors whose first axes are [inputs, n_best]."""
    best = {name: values[:, 0] for name, values in answers.items()}
    if n_best == 1:
        return best
    return best | {f"n_best_{name}": values for name, values in answers.items()}


def _hashes(ids: tf.RaggedTensor) -> tf.Tensor:
    places = tf.ragged.range(ids.row_lengths()).values
    mixed = mix_keys(tf.cast(ids.values, tf.int64), places) % 2**40
    return tf.math.unsorted_segment_sum(mixed, ids.value_rowids(), ids.nrows())
