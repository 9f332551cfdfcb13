"""A generator as a SavedModel, which takes text if its tokenizer can run in TensorFlow's ops."""

import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfseqgen import storage
from tfseqgen.data.ids import END_ID
from tfseqgen.engine.export import TEXTS, export_functions
from tfseqgen.engine.paths import NOTE_FILE
from tfseqgen.errors import InputError
from tfseqgen.export import checking
from tfseqgen.export.checkpoint_text import CheckpointText
from tfseqgen.export.sentence_ops import join_outputs, split_inputs
from tfseqgen.ops.graphs import compiled
from tfseqgen.ops.keys import mix_keys, text_hashes
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer

_IDS = (
    "takes input_ids and attention_mask, as int32 [batch, length], and gives output_ids, length, "
    "log_prob, finish_reason and input_truncated"
)
_IDS_NOTE = (
    f"This SavedModel {_IDS}: TensorFlow's ops cannot read its texts exactly as its tokenizer "
    "does. Tokenise and decode with the tokenizer's files in its folder."
)
_TEXT_NOTE = f"This SavedModel takes text and gives text. Its second signature, ids, {_IDS}."
_SENTENCES_NOTE = " Ids are read whole: this model learned single sentences, so give it one a row."
_PADDED = tf.TensorSpec([None, None], tf.int32)

Answer = dict[str, tf.Tensor]
Signature = tuple[Callable[..., Answer], list[tf.TensorSpec]]


def export_note(model: Any) -> str:
    """Return what a user must know of the signatures of a checkpoint's SavedModel."""
    if not isinstance(model.source_tokenizer, PretrainedTokenizer):
        return ""
    note = _TEXT_NOTE if CheckpointText.if_exact(model.preprocessor) else _IDS_NOTE
    usual = model.preprocessor.usual_sources
    return note + _SENTENCES_NOTE if usual and usual.sentence_for_sentence else note


def export_saved_model(
    function: Any, default_domain: int, splitting: Any, path: storage.PathLike, *, check: bool
) -> None:
    """Write a `GenerateFunction`, with a signature for the default domain and one for each."""
    model, search = function.model, function.exported_search()
    text_ops, tokenizers, files = model.preprocessor, model.tokenizers(), {}
    signatures = {}
    if note := export_note(model):
        text_ops = CheckpointText.if_exact(model.preprocessor)
        tokenizers = [text_ops.tokenizer_ops] if text_ops else []
        if check and text_ops is not None:
            _check_text_ops(model, text_ops)
        files = model.source_tokenizer.files_under(model.system_prompt)
        files = {**files, NOTE_FILE: f"{note}\n".encode()}
        signatures["ids"] = _ids_signature(function, search, default_domain)
    if text_ops is None and splitting.is_on and splitting.controls_each:
        raise InputError("this model's SavedModel takes ids, and so cannot split sentences")
    text_graph = text_ops and _text_graph(function, search, text_ops, splitting)
    domains = {f"to_{name}": index for index, name in enumerate(model.domains)}
    for name, domain in {"serving_default": default_domain, **domains}.items():
        if text_graph is None:
            signatures[name] = _ids_signature(function, search, domain)
        else:
            signatures[name] = _text_signature(text_graph, domain)
    export_functions(model, tokenizers, signatures, path, files)


def _check_text_ops(model: Any, text_ops: CheckpointText) -> None:
    """The search is `generate`'s own graph. Only the tokenizer is another program than Python's."""
    probes = checking.probes_of(model)
    texts = tf.constant(probes)
    inputs = text_ops.read({"text": texts})
    for probe, ids in zip(probes, inputs.ids.to_list(), strict=True):
        if ids != checking.input_ids(model, probe).tolist():
            raise checking.failure("TensorFlow", f"reads {probe!r} as other tokens")
    ids = tf.ragged.constant(model.target_tokenizer.encode(probes), tf.int32).to_tensor()
    written = [
        x.write(texts, inputs.prefixes.to_tensor(), ids) for x in (text_ops, model.preprocessor)
    ]
    if not tf.reduce_all(tf.equal(*written)):
        raise checking.failure("TensorFlow", "writes tokens as another text")


def _text_graph(
    function: Any, search: Callable, text_ops: Any, splitting: Any
) -> Callable[..., Answer]:
    """Return one graph from texts to answers, which the signatures of all domains share."""

    def answer_each(texts: tf.Tensor, has_prefix: tf.Tensor, domain: tf.Tensor) -> Any:
        def search_inputs(inputs: Any) -> tuple:
            return search(inputs, text_hashes(texts), domain)

        return function.read_search_write(text_ops, {"text": texts}, has_prefix, search_inputs)

    def answer(text: tf.Tensor, domain: tf.Tensor) -> Answer:
        if splitting.is_on:
            sentences, gaps = split_inputs(text)
            is_first = tf.equal(tf.ragged.range(sentences.row_lengths()).values, 0)
            answers = answer_each(sentences.values, is_first | splitting.controls_each, domain)
            answers = _joined(answers, sentences, gaps, ends_at_stop=not splitting.controls_each)
        else:
            answers = answer_each(text, tf.ones_like(text, tf.bool), domain)
        outputs = {"text": answers.outputs, "log_prob": answers.log_probs}
        return _named(function, outputs, answers.is_cut, answers.input_lengths)

    return compiled(answer, TEXTS, tf.TensorSpec([], tf.int32))


def _joined(
    answers: Any, sentences: tf.RaggedTensor, gaps: tf.RaggedTensor, *, ends_at_stop: bool
) -> Any:
    """Return the paragraphs' `Answers` from their sentences', as `generate` joins them."""
    rows, count = sentences.value_rowids(), sentences.nrows()

    def any_in_row(marks: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(tf.cast(marks, tf.int32), rows, count) > 0

    def of_rank(rank: tf.Tensor) -> tuple[tf.Tensor, ...]:
        is_filled = answers.log_probs[:, rank] > -math.inf
        outputs, log_probs, is_cut, met_stop = (
            tf.where(is_filled, part[:, rank], part[:, 0]) for part in answers[:4]
        )
        stops = met_stop & ends_at_stop
        stops_before = tf.cumsum(tf.cast(stops, tf.int32), exclusive=True)
        is_kept = tf.equal(
            stops_before, tf.gather(stops_before, tf.gather(sentences.row_starts(), rows))
        )
        kept = sentences.with_values(is_kept)
        last_gaps = tf.where(any_in_row(stops), "", gaps[:, -1:].values)[:, None]
        texts = join_outputs(
            tf.ragged.boolean_mask(sentences.with_values(outputs), kept),
            tf.concat([tf.ragged.boolean_mask(gaps[:, :-1], kept), last_gaps], axis=1),
        )
        totals = tf.math.unsorted_segment_sum(tf.where(is_kept, log_probs, 0.0), rows, count)
        totals = tf.where(any_in_row(is_filled), totals, -math.inf)
        return texts, totals, any_in_row(is_cut & is_kept), any_in_row(stops)

    ranks = tf.range(answers.outputs.shape[1])
    by_rank = tf.map_fn(of_rank, ranks, fn_output_signature=tuple(x.dtype for x in answers[:4]))
    lengths = tf.math.unsorted_segment_max(answers.input_lengths, rows, count)
    return type(answers)(*map(tf.transpose, by_rank), lengths)


def _text_signature(text_graph: Callable[..., Answer], domain: int) -> Signature:
    return lambda text: text_graph(text, domain), [TEXTS]


def _ids_signature(function: Any, search: Callable, domain: int) -> Signature:
    preprocessor, n_best = function.preprocessor, function.sampler.n_best
    id_map = preprocessor.source_tokenizer.id_map

    def serve(input_ids: tf.Tensor, attention_mask: tf.Tensor) -> Answer:
        ids = tf.ragged.boolean_mask(id_map.our_tensor(input_ids), attention_mask > 0)
        lengths, ids = ids.row_lengths(), ids[:, preprocessor.kept_part()]
        inputs = function.constrained(preprocessor.inputs_of(ids))
        forced = function.forced_ids(inputs.prefixes, tf.ones_like(lengths, tf.bool))
        outputs, log_probs = search(inputs._replace(prefixes=forced), _hashes(ids), domain)
        is_cut, _ = function.endings(inputs, forced, outputs)
        outputs = tf.reshape(outputs, [-1, n_best, function.max_length])
        answers = {
            "output_ids": id_map.their_tensor(outputs),
            "length": tf.math.count_nonzero(outputs > END_ID, axis=2, dtype=tf.int32),
            "log_prob": log_probs,
        }
        return _named(function, answers, is_cut, lengths)

    return serve, [_PADDED, _PADDED]


def _named(function: Any, answers: Answer, is_cut: tf.Tensor, input_lengths: tf.Tensor) -> Answer:
    """Return a signature's outputs, from tensors whose first axes are [inputs, n_best]."""
    answers = {**answers, "finish_reason": tf.where(is_cut, "length", "stop")}
    best = {name: values[:, 0] for name, values in answers.items()}
    best["input_truncated"] = input_lengths > function.model.max_source_length
    if function.sampler.n_best == 1:
        return best
    return best | {f"n_best_{name}": values for name, values in answers.items()}


def _hashes(ids: tf.RaggedTensor) -> tf.Tensor:
    places = tf.ragged.range(ids.row_lengths()).values
    mixed = mix_keys(tf.cast(ids.values, tf.int64), places) % 2**40
    return tf.math.unsorted_segment_sum(mixed, ids.value_rowids(), ids.nrows())
