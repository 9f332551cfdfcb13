"""Which of a model's tokens an automaton allows in each of its states."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse.csgraph

from tfseqgen.constraints.automaton import DEAD, Automaton, TooLarge
from tfseqgen.data.ids import END_ID
from tfseqgen.tokenizers.token_texts import TokenTexts

_MOST_PAIRS = 100_000_000  # Of a state and a token that may begin there.
_PAIRS_AT_ONCE = 1_000_000


class TokenMoves(NamedTuple):
    """The state after each token. Most tokens act alike in every state, and share their moves.

    Attributes:
        kinds: [vocabulary], the first token that acts as each does.
        keys: `state * vocabulary + kind` of each move that is not dead, in order, and one larger.
        states: where each leads.
    """

    kinds: Any
    keys: Any
    states: Any


class TokenMasks(NamedTuple):
    """A place is `2 * state + is_glued`, where a glued token loses the space before it.

    Attributes:
        bits: [masks, vocabulary / 8], each different mask once.
        mask_of: [places]
        is_live: [places], whether some tokens lead from there to an accepted text.
    """

    bits: np.ndarray
    mask_of: np.ndarray
    is_live: np.ndarray
    moves: TokenMoves


def token_masks(
    automaton: Automaton, tokens: TokenTexts, is_usable: np.ndarray, name: str
) -> TokenMasks:
    """Allow only tokens after which the text can still be finished, so that no search is stuck."""
    moves = list(_moves(automaton, tokens, is_usable, name))
    after_space = automaton.next_states[:, ord(" ")]

    def moves_from(place: int) -> tuple[np.ndarray, np.ndarray]:
        state, is_glued = divmod(place, 2)
        ids, places = moves[state]
        if is_glued:
            return ids, places
        spaced_ids, spaced_places = moves[after_space[state]]
        plain, spaced = ~tokens.has_space[ids], tokens.has_space[spaced_ids]
        return (
            np.concatenate([ids[plain], spaced_ids[spaced]]),
            np.concatenate([places[plain], spaced_places[spaced]]),
        )

    accepts = automaton.accepts.repeat(2)
    following = [np.unique(moves_from(place)[1]) for place in range(len(accepts))]
    is_live = _reaching(following, accepts)
    is_empty = np.array([not text for text in tokens.texts])
    masks: dict[bytes, int] = {}
    mask_of = np.zeros(len(accepts), np.int32)
    for place in range(len(accepts)):
        ids, places = moves_from(place)
        mask = np.zeros(len(is_usable), bool)
        # A token that changes nothing could be written for ever, in place of what must come.
        is_idle = (places == place) & is_empty[ids] & (~tokens.has_space[ids] | bool(place % 2))
        mask[ids[is_live[places] & ~is_idle]] = True
        mask[END_ID] = accepts[place] or not is_live[place]
        mask_of[place] = masks.setdefault(np.packbits(mask).tobytes(), len(masks))
    bits = np.frombuffer(b"".join(masks), np.uint8).reshape(len(masks), -1)
    return TokenMasks(bits, mask_of, is_live, _shared_moves(moves, len(is_usable)))


def _shared_moves(moves: list[tuple[np.ndarray, np.ndarray]], size: int) -> TokenMoves:
    # A token's hash adds up, over its moves, a product of random numbers for the two states.
    of_state, of_next = np.random.default_rng(0).integers(2**64, size=(2, len(moves)), dtype="u8")
    hashes = np.zeros(size, np.uint64)
    for factor, (ids, places) in zip(of_state | 1, moves, strict=True):
        hashes[ids] += factor * of_next[places // 2]
    _, firsts, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    kinds, keys, states = firsts[inverse], [], []
    for state, (ids, places) in enumerate(moves):
        (kept,) = np.nonzero(kinds[ids] == ids)
        kept = kept[np.argsort(ids[kept])]
        keys.append(state * size + ids[kept].astype(np.int64))
        states.append(places[kept] // 2)
    last_key, last_state = [len(moves) * size], np.array([DEAD], np.int32)
    return TokenMoves(
        kinds, np.concatenate([*keys, last_key]), np.concatenate([*states, last_state])
    )


def _moves(
    automaton: Automaton, tokens: TokenTexts, is_usable: np.ndarray, name: str
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield for each state the tokens whose texts it can read, and the places that they lead to."""
    lengths = np.array(list(map(len, tokens.texts)))
    data = np.frombuffer(b"".join(text + b"\0" for text in tokens.texts), np.uint8)
    starts = np.cumsum(lengths + 1) - lengths - 1
    (usable,) = np.nonzero(is_usable)
    by_first = usable[np.argsort(data[starts[usable]], kind="stable")].astype(np.int32)
    sizes = np.bincount(data[starts[usable]], minlength=256)
    table = automaton.next_states
    counts = (table != DEAD) @ sizes
    if counts.sum() > _MOST_PAIRS:
        raise TooLarge(
            f"{name}: its automaton would be huge over this model's {len(lengths):,} tokens. "
            "Lower its counted repeats"
        )
    edges = np.flatnonzero(np.diff(np.cumsum(counts) // _PAIRS_AT_ONCE)) + 1
    for block in np.split(np.arange(len(table)), edges):
        rows, first_bytes = np.nonzero(table[block])
        repeats = sizes[first_bytes]
        shifts = (np.cumsum(sizes) - sizes)[first_bytes] - (np.cumsum(repeats) - repeats)
        ids = by_first[np.arange(repeats.sum()) + shifts.repeat(repeats)]
        rows = rows.repeat(repeats)
        states, going, offset = block[rows], np.arange(len(ids)), 0
        while going.size:
            read = data[starts[ids[going]] + offset]
            states[going] = table[states[going], read]
            going, offset = going[(read != 0) & (states[going] != DEAD)], offset + 1
        rows, ids, states = (values[states != DEAD] for values in (rows, ids, states))
        places = (2 * states + tokens.glues_next[ids]).astype(np.int32)
        cuts = np.searchsorted(rows, np.arange(1, len(block)))
        yield from zip(np.split(ids, cuts), np.split(places, cuts), strict=True)


def _reaching(following: list[np.ndarray], is_goal: np.ndarray) -> np.ndarray:
    """Mark the nodes from which a path leads to a goal."""
    count, (goals,) = len(is_goal), np.nonzero(is_goal)
    # Backwards, from one more node that all the goals lead to.
    heads = np.concatenate([*following, np.full(len(goals), count)])
    tails = np.concatenate([np.arange(count).repeat(list(map(len, following))), goals])
    graph = scipy.sparse.csr_array((np.ones(len(heads)), (heads, tails)), shape=(count + 1,) * 2)
    reached = scipy.sparse.csgraph.breadth_first_order(graph, count, return_predecessors=False)
    return np.isin(np.arange(count), reached)
