"""A guide for the schemas that no finite automaton is built for. llguidance runs it, in Python."""

import collections
import copy
import json
import threading
import types
from typing import Any

import llguidance
import numpy as np
import tensorflow as tf

from tfseqgen.constraints.guide import Guide
from tfseqgen.constraints.schemas import Schema, Validator, subschemas
from tfseqgen.data.ids import END_ID
from tfseqgen.errors import InputError
from tfseqgen.tokenizers.token_texts import TokenTexts

_SPELLING = {"whitespace_flexible": False, "item_separator": ", ?", "key_separator": ": ?"}
# The engine's own tokens are the 256 bytes, its end token, and then the model's texts.
_ENGINE_END = 256
_NEVER = 255  # No UTF-8 holds this byte.
# The engine's own dates have a year 0, and a 29 February in every year.
_YEAR = "([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
_FOURS = "(0[48]|[2468][048]|[13579][26])"
_REAL_DATE = (
    f"^({_YEAR}-(0[13-9]|1[0-2]|02-([01][0-9]|2[0-8]))|([0-9]{{2}}{_FOURS}|{_FOURS}00)-02-29)"
)
_KEPT_MATCHERS = 4096
_LONGEST_STEP = 256  # In bytes: how far back a text's last matcher is looked for.


def check_grammar(schema: Schema) -> None:
    """Raise `InputError` unless llguidance can follow a schema."""
    if fault := llguidance.LLMatcher.validate_grammar(_grammar(schema)):
        cause = fault.partition("\n   1 |")[0].replace("at 2(8): failed to compile JSON schema", "")
        cause = cause.strip(": \n")
        if "oneOf" in cause:
            cause = "a value might fit two parts of a oneOf: use anyOf, or give it a discriminator"
        raise InputError(f"the schema cannot be followed: {' '.join(cause.split()):.300}")


class GrammarGuide(Guide):
    """Its `reading` is the text so far, which a beam can reorder as it does any tensor."""

    def __init__(
        self, tokens: TokenTexts, is_usable: np.ndarray, schema: Schema, irregularity: str
    ) -> None:
        super().__init__(tokens)
        self.irregularity = irregularity
        numbers = {bytes([byte]): byte for byte in range(256)} | {b"\xff<end>": _ENGINE_END}

        def number_of(text: bytes, usable: bool) -> int:
            is_text = usable and text and b"\xff" not in text
            return numbers.setdefault(text, len(numbers)) if is_text else _NEVER

        spaced = [b" " * bool(x) + text for text, x in zip(*tokens[:2], strict=True)]
        # The engine's token for each of the model's, when it is not glued and when it is.
        self._engine_ids = np.array(
            [list(map(number_of, texts, is_usable)) for texts in (spaced, tokens.texts)]
        )
        self._engine_ids[:, END_ID] = _ENGINE_END
        # A token that adds no text, such as a joiner, is allowed where it changes the gluing.
        self._silent = [
            [x for x in np.flatnonzero(is_usable) if not texts[x] and tokens.glues_next[x] != glued]
            for glued, texts in enumerate((spaced, tokens.texts))
        ]
        self._validator = Validator(schema)
        tokenizer = llguidance.TokenizerWrapper(_ByteTokenizer(list(numbers)))
        engine = llguidance.LLTokenizer(tokenizer, slices=llguidance.LLTokenizer.json_slices())
        self._first = llguidance.LLMatcher(engine, _grammar(schema), log_level=0)
        self._matchers: collections.OrderedDict[bytes, Any] = collections.OrderedDict()
        self._lock = threading.Lock()  # Two batches run side by side.

    def accepts(self, texts: tf.Tensor) -> tf.Tensor:
        """A grammar cannot see that a key has come twice, so a validator has the last word."""

        def accepts(texts: np.ndarray) -> np.ndarray:
            return np.array([self._validator.is_valid(text.decode()) for text in texts], bool)

        return tf.reshape(self._in_python(accepts, texts), [-1])

    def can_begin(self, text: tf.Tensor) -> bool:
        with self._lock:
            return not self._matcher(text.numpy()).is_error()

    def _start(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.fill([rows], "")

    def _next(self, reading: tf.Tensor, ids: tf.Tensor, after_space: tf.Tensor) -> tf.Tensor:
        return reading + tf.where(after_space, " ", "") + tf.gather(self._tokens.texts, ids)

    def _allowed(
        self, reading: tf.Tensor, is_glued: tf.Tensor, is_forced: tf.Tensor, columns: int
    ) -> tf.Tensor:
        def allowed(texts: np.ndarray, is_glued: np.ndarray) -> np.ndarray:
            masks = np.zeros((len(texts), columns), bool)
            for mask, text, glued in zip(masks, texts, is_glued, strict=True):
                bits = np.frombuffer(self._matcher(text).compute_bitmask(), np.uint8)
                of_engine = np.unpackbits(bits, bitorder="little")
                of_engine[_NEVER] = 0
                mask[: self._engine_ids.shape[1]] = of_engine.take(self._engine_ids[int(glued)])
                mask[END_ID] |= not mask.any()
                mask[self._silent[int(glued)]] = True
            return masks

        masks = self._in_python(allowed, reading, is_glued)
        return tf.reshape(masks, [-1, columns]) | is_forced[:, None]

    def _fit(self, reading: tf.Tensor, texts: tf.Tensor, glues_next: tf.Tensor) -> tuple:
        def fit(texts: np.ndarray, copies: np.ndarray) -> np.ndarray:
            rows = zip(map(self._matcher, texts), copies, strict=True)
            fits = [[x.validate_tokens(list(copy)) == len(copy) for copy in row] for x, row in rows]
            return np.array(fits, bool)

        fits = tf.reshape(self._in_python(fit, reading, texts), tf.shape(texts))
        return fits, reading[:, None] + texts

    def _in_python(self, function: Any, *tensors: tf.Tensor) -> tf.Tensor:
        def locked(*arrays: np.ndarray) -> np.ndarray:
            with self._lock:
                return function(*arrays)

        return tf.numpy_function(locked, tensors, tf.bool, stateful=False)

    def _matcher(self, text: bytes) -> Any:
        """Return the engine's state after a text, from that of its longest known beginning."""
        if text not in self._matchers:
            lengths = range(len(text) - 1, max(len(text) - _LONGEST_STEP, 0), -1)
            known = next((x for x in lengths if text[:x] in self._matchers), 0)
            matcher = (self._matchers[text[:known]] if known else self._first).deep_copy()
            matcher.consume_tokens(list(text[known:]))
            self._matchers[text] = matcher
            if len(self._matchers) > _KEPT_MATCHERS:
                self._matchers.popitem(last=False)
        return self._matchers[text]


class _ByteTokenizer(types.SimpleNamespace):
    def __init__(self, tokens: list[bytes]) -> None:
        super().__init__(tokens=tokens, eos_token_id=_ENGINE_END, bos_token_id=None)

    def __call__(self, text: bytes) -> list[int]:
        return list(text)


def _grammar(schema: Schema) -> str:
    """With no forcing, the engine allows every way to split a text, and so the model's own."""
    schema = copy.deepcopy(schema)
    for _, node in subschemas(schema):
        if node.get("format") in ("date", "date-time"):
            node.setdefault("pattern", _REAL_DATE)
    spelled = json.dumps({**schema, "x-guidance": _SPELLING})
    return f'%llguidance {{"no_forcing": true}}\nstart: %json {spelled}'
