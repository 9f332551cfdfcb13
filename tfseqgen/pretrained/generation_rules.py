"""A checkpoint's generation settings, apart from sampling and beams, which the user chooses."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import tensorflow as tf

from tfseqgen.ops.softmax import MASKED
from tfseqgen.pretrained.families.family import require_setting
from tfseqgen.pretrained.ids import IdMap
from tfseqgen.samplers.sampler import Hypotheses, Sampler, Step
from tfseqgen.text.ids import END_ID, PADDING_ID

_FIXED = {
    "repetition_penalty": 1.0,
    "encoder_repetition_penalty": 1.0,
    "encoder_no_repeat_ngram_size": 0,
    "exponential_decay_length_penalty": None,
    "forced_decoder_ids": None,
    "force_words_ids": None,
    "guidance_scale": 1.0,
    "sequence_bias": None,
    "stop_strings": None,
    "watermarking_config": None,
}
_IMPLEMENTED = (
    "bad_words_ids",
    "begin_suppress_tokens",
    "bos_token_id",
    "decoder_start_token_id",
    "eos_token_id",
    "forced_bos_token_id",
    "forced_eos_token_id",
    "max_length",
    "max_new_tokens",
    "min_length",
    "min_new_tokens",
    "no_repeat_ngram_size",
    "pad_token_id",
    "suppress_tokens",
)
_CHOSEN_BY_USER = ("early_stopping", "length_penalty", "num_beams")


def generation_settings(config: Mapping[str, Any], own: Mapping[str, Any] | None) -> dict[str, Any]:
    """Those of `generation_config.json`. An older checkpoint has them in its `config.json`."""
    if own is None:
        own = {name: config.get(name) for name in (*_IMPLEMENTED, *_FIXED, *_CHOSEN_BY_USER)}
    settings = {name: value for name, value in own.items() if value is not None}
    for name, value in _FIXED.items():
        require_setting(name, settings.get(name), value)
    longer_words = [ids for ids in settings.get("bad_words_ids", []) if len(ids) > 1]
    require_setting("bad_words_ids of several tokens", longer_words, [])
    return settings


def as_list(ids: int | list[int] | None) -> list[int]:
    if ids is None:
        return []
    return ids if isinstance(ids, list) else [ids]


@dataclasses.dataclass(frozen=True, kw_only=True)
class GenerationRules:
    """In our ids. They mask tokens, and leave the others the model's own log-probabilities.

    Attributes:
        min_length: counts the prompt, or an encoder-decoder's start token.
        other_ends: further tokens that end an output.
    """

    forced_first: int = PADDING_ID
    forces_end: bool = False
    min_length: int = 0
    min_new_tokens: int = 0
    no_repeat_ngram_size: int = 0
    banned: tuple[int, ...] = ()
    banned_first: tuple[int, ...] = ()
    other_ends: tuple[int, ...] = ()

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any], id_map: IdMap) -> Self:
        def ours(ids: Any) -> tuple[int, ...]:
            return tuple(id_map.ours(as_list(ids)).tolist())

        bad_words = [ids[0] for ids in settings.get("bad_words_ids", []) if ids != [id_map.end]]
        return cls(
            forced_first=(*ours(settings.get("forced_bos_token_id")), PADDING_ID)[0],
            forces_end="forced_eos_token_id" in settings,
            min_length=settings.get("min_length", 0),
            min_new_tokens=settings.get("min_new_tokens", 0),
            no_repeat_ngram_size=settings.get("no_repeat_ngram_size", 0),
            banned=ours(bad_words + settings.get("suppress_tokens", [])),
            banned_first=ours(settings.get("begin_suppress_tokens")),
            other_ends=tuple(x for x in ours(settings.get("eos_token_id")) if x != END_ID),
        )


class RuledSampler(Sampler):
    """Another sampler under a checkpoint's rules, for one batch.

    Args:
        prompts: what the decoder has read before its first output, padded on the left.
        is_blank: the rows that must write nothing.
    """

    def __init__(
        self, sampler: Sampler, rules: GenerationRules, prompts: tf.Tensor, is_blank: tf.Tensor
    ) -> None:
        self.sampler = sampler
        self.rules = rules
        self.prompts = prompts
        self.is_blank = is_blank

    def sample(self, step: Step, state: Any, keys: tf.Tensor, max_length: int) -> Hypotheses:
        def ruled(tokens: tf.Tensor, position: tf.Tensor, carried: Any) -> tuple[tf.Tensor, Any]:
            state, history, is_blank = carried
            log_probs, state = step(tokens, position, state)
            # The first step's input is the prompt's last token, which the history holds already.
            history = tf.concat([history, tokens[:, None][:, : tf.minimum(position, 1)]], axis=1)
            merged = self._with_one_end(log_probs)
            allowed = self._without_banned(merged, history, position)
            forced = self._forced(history, is_blank, position, max_length)
            return _only_forced(merged, allowed, forced), (state, history, is_blank)

        return self.sampler.sample(ruled, (state, self.prompts, self.is_blank), keys, max_length)

    def _with_one_end(self, log_probs: tf.Tensor) -> tf.Tensor:
        if not self.rules.other_ends:
            return log_probs
        ends = tf.gather(log_probs, [END_ID, *self.rules.other_ends], axis=1)
        is_end = np.arange(log_probs.shape[1]) == END_ID
        return tf.where(is_end, tf.reduce_max(ends, axis=1, keepdims=True), log_probs)

    def _without_banned(
        self, log_probs: tf.Tensor, history: tf.Tensor, position: tf.Tensor
    ) -> tf.Tensor:
        rules, rows = self.rules, tf.shape(history)[0]
        banned = []  # Each [rows, any number], where padding bans nothing.
        if always := [*rules.banned, *rules.other_ends]:
            banned.append(tf.tile([always], [rows, 1]))
        if rules.banned_first:
            first = tf.tile([list(rules.banned_first)], [rows, 1])
            banned.append(tf.where(tf.equal(position, 0), first, PADDING_ID))
        if rules.min_length or rules.min_new_tokens:
            lengths = tf.math.count_nonzero(history, axis=1, keepdims=True, dtype=tf.int32)
            is_short = (lengths < rules.min_length) | (position < rules.min_new_tokens)
            banned.append(tf.where(is_short, END_ID, PADDING_ID))
        if rules.no_repeat_ngram_size:
            banned.append(_repeating_tokens(history, rules.no_repeat_ngram_size))
        if not banned:
            return log_probs
        tokens = tf.concat(banned, axis=1)
        row_numbers = tf.broadcast_to(tf.range(rows)[:, None], tf.shape(tokens))
        cells = tf.stack([row_numbers, tokens], axis=2)
        return tf.tensor_scatter_nd_update(log_probs, cells, tf.fill(tf.shape(tokens), MASKED))

    def _forced(
        self, history: tf.Tensor, is_blank: tf.Tensor, position: tf.Tensor, max_length: int
    ) -> tf.Tensor:
        """The token that each row must write, or padding."""
        must_end = is_blank
        if self.rules.forces_end:
            must_end |= tf.equal(position + 1, max_length)
        is_first = tf.equal(tf.math.count_nonzero(history, axis=1), 1)
        return tf.where(must_end, END_ID, tf.where(is_first, self.rules.forced_first, PADDING_ID))


def _repeating_tokens(history: tf.Tensor, size: int) -> tf.Tensor:
    """For each n-gram so far, its last token if that would now repeat it, or else padding."""
    history = tf.pad(history, [[0, 0], [size - 1, 0]])
    count = tf.shape(history)[1] - size + 1
    tokens = history[:, size - 1 :]
    for offset in range(size - 1):
        latest = history[:, count + offset, None]
        tokens = tf.where(tf.equal(history[:, offset : offset + count], latest), tokens, PADDING_ID)
    return tokens


def _only_forced(log_probs: tf.Tensor, allowed: tf.Tensor, forced: tf.Tensor) -> tf.Tensor:
    def force() -> tf.Tensor:
        is_forced = tf.equal(tf.range(log_probs.shape[1]), forced[:, None])
        alone = tf.where(is_forced, log_probs, MASKED)
        return tf.where(tf.equal(forced, PADDING_ID)[:, None], allowed, alone)

    chosen = tf.cond(tf.reduce_any(forced > PADDING_ID), force, lambda: allowed)
    return tf.ensure_shape(chosen, log_probs.shape)
