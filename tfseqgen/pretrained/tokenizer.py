import base64
import dataclasses
import functools
import itertools
import json
from collections.abc import Collection, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import END_ID
from tfseqgen.data.texts import Texts, as_texts
from tfseqgen.errors import InputError
from tfseqgen.pretrained import spelling
from tfseqgen.pretrained.byte_pairs import BytePairs
from tfseqgen.pretrained.chat_template import ChatTemplate, with_default_system_prompt
from tfseqgen.pretrained.checkpoint_files import parse_json
from tfseqgen.pretrained.codecs import CLEAN_UP, Codec, MarianCodec, TokenizersCodec
from tfseqgen.pretrained.ids import RESERVED, IdMap
from tfseqgen.pretrained.local_paths import file_without_paths
from tfseqgen.pretrained.tokenizer_settings import (
    SETTINGS_FILES,
    TEMPLATE_FILE,
    Files,
    read_settings,
    special_tokens,
    template_source,
)
from tfseqgen.tokenizers.token_texts import TokenTexts
from tfseqgen.tokenizers.tokenizer import FORMAT_VERSION, Tokenizer, on_cpu

MARIAN_FILES = ("source.spm", "target.spm", "vocab.json")


@keras.saving.register_keras_serializable(package="tfseqgen")
class PretrainedTokenizer(Tokenizer):
    """A checkpoint's own tokenizer, which `models.from_pretrained` makes. It runs in Python.

    `encode` gives our ids, and `checkpoint_ids` those that Transformers gives. As there, a text
    that spells a special token, such as `</s>`, holds that token.

    Args:
        files: the tokenizer's, by name.
        side: "source" or "target", where those differ, as in Marian.
    """

    def __init__(self, files: Files, id_map: IdMap, side: str = "source") -> None:
        self.files = dict(files)
        if (name := SETTINGS_FILES[0]) in files:
            self.files[name] = file_without_paths(files[name], name)
        self.id_map = id_map
        self.side = side
        self.codec = make_codec(files, side)
        if (highest := max(self.codec.ids.values())) >= id_map.rows:
            raise InputError(
                f"its tokenizer has the id {highest}, and its model {id_map.rows} rows"
            )
        tokens = {number: token for token, number in self.codec.ids.items()}
        super().__init__([tokens.get(row, f"<no token {row}>") for row in range(id_map.rows)])
        # The special ids that go around a text, and between the two of a pair.
        self.before: list[int] = id_map.ours(self.codec.before).tolist()
        self.after: list[int] = id_map.ours(self.codec.after).tolist()
        self.between: list[int] = id_map.ours(self.codec.between).tolist()
        self.second_type = self.codec.second_type

    @functools.cached_property
    def template_source(self) -> str | None:
        """The text of the checkpoint's chat template, if it has one."""
        return template_source(self.files)

    @functools.cached_property
    def chat_template(self) -> ChatTemplate:
        if not (self.template_source and isinstance(self.codec, TokenizersCodec)):
            raise InputError("this checkpoint has no chat template: give it plain prompts")
        tokens = special_tokens(read_settings(self.files))
        return ChatTemplate(self.template_source, tokens, self.codec.tokenizer)

    def files_under(self, system_prompt: str | None) -> dict[str, bytes]:
        """Return the files, with a chat template whose default is this system prompt."""
        if system_prompt is None or self.template_source is None:
            return self.files
        source = with_default_system_prompt(self.template_source, system_prompt)
        files = {**self.files, TEMPLATE_FILE: source.encode()}
        settings = parse_json(files.get(SETTINGS_FILES[0], b"{}"), SETTINGS_FILES[0])
        if "chat_template" in settings:  # Older programs read it there.
            files[SETTINGS_FILES[0]] = json.dumps({**settings, "chat_template": source}).encode()
        return files

    @functools.cached_property
    def byte_pairs(self) -> BytePairs | None:
        """The same tokenizer in TensorFlow's ops, if they can follow it exactly."""
        if not isinstance(self.codec, TokenizersCodec):
            return None
        return BytePairs.if_exact(self.codec.describe(), self.id_map.rows)

    @property
    def clean_up(self) -> tuple[tuple[str, str], ...]:
        """The replacements that the tokenizer makes in a decoded text."""
        return CLEAN_UP if self.codec.cleans_up else ()

    def keeping_spaces(self) -> "PretrainedTokenizer":
        """Return the tokenizer with no `clean_up`, which would turn "do n't ." into "don't."."""
        if not self.clean_up:
            return self
        settings = {
            **json.loads(self.files[SETTINGS_FILES[0]]),
            "clean_up_tokenization_spaces": False,
        }
        files = {**self.files, SETTINGS_FILES[0]: json.dumps(settings).encode()}
        return PretrainedTokenizer(files, self.id_map, self.side)

    def as_it_runs(self) -> bytes:
        """Return the `tokenizer.json`, with no padding or truncation."""
        assert isinstance(self.codec, TokenizersCodec)
        return json.dumps(self.codec.describe()).encode()

    def checkpoint_ids(self, texts: Texts) -> list[list[int]]:
        """Return each text's ids as the checkpoint numbers them, with its special ones around."""
        codec = self.codec
        return [codec.before + ids + codec.after for ids in codec.encode(as_texts(texts))]

    def encode(self, texts: Texts) -> list[list[int]]:
        return [self.id_map.ours(ids).tolist() for ids in self.codec.encode(as_texts(texts))]

    def encode_whole(
        self, texts: Sequence[str], markers: Collection[str], *, continues: bool = False
    ) -> list[list[int]]:
        """`encode`, but with these special tokens spelled out, as they would end a text or vanish.

        A text may still open with the start token, or close with the end token.

        Args:
            continues: the texts go on from others, so a tokenizer puts no space before them.
        """
        if continues and self.codec.opens_with_space:
            (anchor,), anchored = self.encode(["\n"]), [f"\n{text}" for text in texts]
            both = zip(
                self.encode_whole(anchored, markers), self.encode_whole(texts, markers), strict=True
            )
            return [x[len(anchor) :] if x[: len(anchor)] == anchor else alone for x, alone in both]
        codec, rows = self.codec, self.encode(texts)
        start_id = codec.before[0] if codec.before else self.id_map.start
        start, end = (self.vocabulary[RESERVED + x] for x in (start_id, self.id_map.end))
        for row, text in enumerate(texts):
            body = text.removeprefix(start).removesuffix(end)
            if any(marker in body for marker in markers):
                opening = [start_id] * text.startswith(start)
                closing = [self.id_map.end] * text.endswith(end)
                ids = [*opening, *codec.encode_literally(body, markers), *closing]
                rows[row] = self.id_map.ours(ids).tolist()
        return rows

    def decode_rows(self, ids: np.ndarray) -> list[str]:
        """Return the text of each row of padded ids, up to its first end token."""
        is_written = (np.cumsum(ids == END_ID, axis=1) == 0) & (ids > END_ID)
        theirs = self.id_map.theirs(ids)
        return self.codec.decode(
            [row[x].tolist() for row, x in zip(theirs, is_written, strict=True)]
        )

    @on_cpu
    def encode_tensor(self, texts: tf.Tensor, *, approximate: bool = False) -> tf.RaggedTensor:
        def encode(texts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return flatten(self.encode(texts))

        values, lengths = tf.numpy_function(encode, [texts], (tf.int32, tf.int64), stateful=False)
        values, lengths = tf.reshape(values, [-1]), tf.reshape(lengths, [-1])
        return tf.RaggedTensor.from_row_lengths(values, lengths, validate=False)

    @on_cpu
    def decode_tensor(self, ids: tf.Tensor, *, sources: tf.Tensor | None = None) -> tf.Tensor:
        def decode(ids: np.ndarray) -> np.ndarray:
            return np.array([text.encode() for text in self.decode_rows(ids)], object)

        return tf.reshape(tf.numpy_function(decode, [ids], tf.string, stateful=False), [-1])

    def split_tensor(self, texts: tf.Tensor, *, approximate: bool = False) -> tf.RaggedTensor:
        return self.split(texts)  # Normalising is the checkpoint's own business.

    @on_cpu
    def split(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return tf.gather(self._spellings, self.encode_tensor(texts))

    @on_cpu
    def join(self, tokens: tf.RaggedTensor) -> tf.Tensor:
        return self.decode_tensor(tokens.with_values(self.table.lookup(tokens.values)).to_tensor())

    def lacks_words(self, texts: Sequence[str], rows: Sequence[list[int]]) -> bool:
        return spelling.lacks_words(texts, rows, int(self.id_map.ours(self.id_map.unknown)))

    def spellings(self) -> list[bytes]:
        return [b""] * RESERVED + self.codec.spell(list(self.vocabulary[RESERVED:]))

    def token_texts(self) -> TokenTexts:
        spellings = self.spellings()
        for row in set(range(self.id_map.rows)).difference(self.codec.ids.values()):
            spellings[RESERVED + row] = b""
        has_space = np.array([text.startswith(b" ") for text in spellings])
        # An edited decoder drops the space after a line break, or after a run of JSON's keys.
        glues_next = np.zeros_like(has_space)
        if self.codec.opens_with_space:
            (word,) = self.codec.encode(["a"])
            rows = [x for x, text in enumerate(spellings) if b'"' in text or b"\n" in text]
            probes = self.codec.decode([[*word, row - RESERVED, *word] for row in rows])
            for row, probe in zip(rows, probes, strict=True):
                glues_next[row] = probe.encode().endswith(b"a" + spellings[row] + b"a")
        texts = np.array([text.removeprefix(b" ") for text in spellings], object)
        return TokenTexts(texts, has_space, glues_next)

    def written_form(self, text: str) -> str:
        return text.strip()

    def spell_tensor(self, ids: tf.Tensor) -> tf.Tensor:
        texts = tf.strings.reduce_join(tf.gather(self.spellings(), ids), axis=1)
        texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
        # Decoding drops the space that some tokenizers put before a text, or before each line.
        (probe,) = self.codec.encode(["a\na"])
        spelled = b"".join(self.codec.spell([self.vocabulary[RESERVED + x] for x in probe]))
        if spelled.startswith(b" ") and not self.codec.decode([probe])[0].startswith(" "):
            texts = tf.strings.regex_replace(texts, "^ ", "")
        return tf.strings.regex_replace(texts, "\n ", "\n") if b"\n " in spelled else texts

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "files": {name: base64.b64encode(data).decode() for name, data in self.files.items()},
            "id_map": dataclasses.asdict(self.id_map),
            "side": self.side,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        files = {name: base64.b64decode(text) for name, text in config["files"].items()}
        if unknown := files.keys() - {"tokenizer.json", *SETTINGS_FILES, *MARIAN_FILES}:
            raise InputError(f"{unknown.pop()!r} is not a tokenizer's file")  # An export writes it.
        return super().from_config({**config, "files": files, "id_map": IdMap(**config["id_map"])})


def make_codec(files: Files, side: str = "source") -> Codec:
    if "tokenizer.json" in files:
        return TokenizersCodec(files, read_settings(files))
    return MarianCodec(files, read_settings(files), side)


def flatten(rows: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
    """Return rows of ids end to end, and their lengths."""
    values = np.fromiter(itertools.chain.from_iterable(rows), np.int32)
    return values, np.fromiter(map(len, rows), np.int64, len(rows))
