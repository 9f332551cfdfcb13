"""A pretrained generator as a SavedModel, which takes text if its tokenizer can go with it."""

import dataclasses
from collections.abc import Callable

import tensorflow as tf

from tfseqgen import storage
from tfseqgen.data.ids import END_ID, START_ID
from tfseqgen.engine.export import TEXTS, export_functions
from tfseqgen.engine.paths import NOTE_FILE
from tfseqgen.generation.generate_function import settings_of
from tfseqgen.generation.pretrained_generate import IdsGenerateFunction
from tfseqgen.generation.pretrained_inputs import PretrainedInputs
from tfseqgen.ops.keys import mix_keys, text_hashes
from tfseqgen.pretrained.byte_pairs import BytePairs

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
_MESSAGES = ("", "a", " Two\n\nlines, <b>é</b> & 'more' {x}. \n")

Answer = dict[str, tf.Tensor]


@dataclasses.dataclass(frozen=True)
class TextReader:
    """`PretrainedInputs.source_rows` in TensorFlow's ops.

    Attributes:
        opening, closing: what the chat template puts around a user's message.
    """

    inputs: PretrainedInputs
    byte_pairs: BytePairs
    opening: str = ""
    closing: str = ""

    @classmethod
    def if_exact(cls, inputs: PretrainedInputs) -> "TextReader | None":
        byte_pairs = inputs.source_tokenizer.byte_pairs
        if byte_pairs is None:
            return None
        if not inputs.chat:
            return cls(inputs, byte_pairs)
        opening, _, closing = inputs.as_user_message("\0").partition("\0")
        if any(inputs.as_user_message(text) != opening + text + closing for text in _MESSAGES):
            return None  # The template changes a message: it trims it, say.
        return cls(inputs, byte_pairs, opening, closing)

    def read(self, texts: tf.Tensor) -> tf.RaggedTensor:
        inputs, tokenizer = self.inputs, self.inputs.source_tokenizer
        ids = self.byte_pairs.encode(self.opening + texts + self.closing)
        ids = ids.with_values(tokenizer.id_map.our_tensor(ids.values))
        before, after = ([], []) if inputs.chat else (tokenizer.before, tokenizer.after)
        room = max(inputs.max_source_length - len(before) - len(after), 1)
        ids = ids[:, -room:] if inputs.is_decoder_only else ids[:, :room]

        def in_every_row(ids: list[int]) -> tf.Tensor:
            return tf.tile(tf.constant([ids], tf.int32), [tf.size(texts), 1])

        ids = tf.concat([in_every_row(before), ids, in_every_row(after)], axis=1)
        is_empty = tf.equal(ids.row_lengths(), 0)[:, None]
        return tf.concat([ids, tf.ragged.boolean_mask(in_every_row([START_ID]), is_empty)], axis=1)


def export_note(inputs: PretrainedInputs) -> str:
    return _TEXT_NOTE if TextReader.if_exact(inputs) else _IDS_NOTE


def export_pretrained(
    function: IdsGenerateFunction, default_domain: int, path: storage.PathLike
) -> None:
    model = function.model
    reader = TextReader.if_exact(model.text_inputs)
    domains = {f"to_{name}": index for index, name in enumerate(model.domains)}
    signatures = {"ids": (_ids_server(function, default_domain), [_PADDED, _PADDED])}
    for name, domain in {"serving_default": default_domain, **domains}.items():
        if reader:
            signatures[name] = (_text_server(function, reader, domain), [TEXTS])
        else:
            signatures[name] = (_ids_server(function, domain), [_PADDED, _PADDED])
    files = {**model.source_tokenizer.files, NOTE_FILE: f"{model.export_note}\n".encode()}
    export_functions(model, [], signatures, path, files)


def _ids_server(function: IdsGenerateFunction, domain: int) -> Callable:
    model = function.model

    def serve(input_ids: tf.Tensor, attention_mask: tf.Tensor) -> Answer:
        ids = model.backbone.id_map.our_tensor(input_ids)
        ids, limit = tf.ragged.boolean_mask(ids, attention_mask > 0), model.max_source_length
        ids = ids[:, -limit:] if model.backbone.is_decoder_only else ids[:, :limit]
        return _best_and_n_best(_generate(function, ids, _hashes(ids), domain))

    return serve


def _text_server(function: IdsGenerateFunction, reader: TextReader, domain: int) -> Callable:
    def serve(text: tf.Tensor) -> Answer:
        found = _generate(function, reader.read(text), text_hashes(text), domain)
        outputs = reader.byte_pairs.decode(found["output_ids"], found["length"])
        return _best_and_n_best(
            {"text": function.cut_at_stop(outputs), "log_prob": found["log_prob"]}
        )

    return serve


def _generate(
    function: IdsGenerateFunction, ids: tf.RaggedTensor, hashes: tf.Tensor, domain: int
) -> Answer:
    """Each tensor starts with the axes [inputs, n_best]."""
    keys = function.exported_keys(hashes)
    outputs, log_probs = function.graph(
        ids.values, ids.row_lengths(), keys, domain, settings_of(function.sampler)
    )
    outputs = tf.reshape(outputs, [-1, function.sampler.n_best, function.max_length])
    return {
        "output_ids": function.model.backbone.id_map.their_tensor(outputs),
        "length": tf.math.count_nonzero(outputs > END_ID, axis=2, dtype=tf.int32),
        "log_prob": tf.reshape(log_probs, [-1, function.sampler.n_best]),
    }


def _best_and_n_best(found: Answer) -> Answer:
    answer = {name: values[:, 0] for name, values in found.items()}
    if found["log_prob"].shape[1] > 1:
        answer |= {f"n_best_{name}": values for name, values in found.items()}
    return answer


def _hashes(ids: tf.RaggedTensor) -> tf.Tensor:
    places = tf.ragged.range(ids.row_lengths()).values
    mixed = mix_keys(tf.cast(ids.values, tf.int64), places) % 2**40
    return tf.math.unsorted_segment_sum(mixed, ids.value_rowids(), ids.nrows())
