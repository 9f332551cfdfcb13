"""A finite automaton over the bytes of a text."""

import dataclasses
import functools
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import scipy.sparse.csgraph

from tfseqgen.errors import InputError

DEAD, START = 0, 1
MOST_STATES = 50_000
_MOST_SECONDS = 8


class TooLarge(InputError):
    """An automaton would take too long to build, or too much memory."""


@dataclasses.dataclass(frozen=True)
class Automaton:
    """Reads UTF-8.

    Attributes:
        next_states: [states, 256]. The byte 0 is padding, which changes no state.
        accepts: [states]
    """

    next_states: np.ndarray
    accepts: np.ndarray

    def shortest_text(self) -> str | None:
        """Return a shortest text that it accepts, if there is any."""
        states, steps = np.nonzero(self.next_states)
        edges = (np.ones(len(states)), (states, self.next_states[states, steps]))
        graph = scipy.sparse.csr_array(edges, shape=(len(self.accepts),) * 2)
        order, parents = scipy.sparse.csgraph.breadth_first_order(graph, START)
        if not (ends := order[self.accepts[order]]).size:
            return None
        state, text = ends[0], b""
        while state != START:
            text = bytes([np.argmax(self.next_states[parents[state]] == state)]) + text
            state = parents[state]
        return text.decode()


@functools.lru_cache(maxsize=4)
def automaton_of(pattern: str, name: str) -> Automaton:
    """Return the automaton of the whole texts that match a pattern. `name` is for errors."""
    script = Path(__file__).with_name("build_automaton.py")
    too_large = TooLarge(
        f"{name}: its automaton would be huge, with over {MOST_STATES:,} states. Lower its counted "
        r"repeats, or narrow what they repeat: [a-z] is far smaller than \w"
    )
    try:
        done = subprocess.run(
            [sys.executable, "-P", str(script), str(MOST_STATES)],
            input=pattern.encode(errors="replace"),
            capture_output=True,
            timeout=_MOST_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise too_large from None
    if done.stderr.startswith(b"refused"):
        raise InputError(f"{name}: {_cause_of_refusal(pattern)}")
    if done.returncode and re.search(b"too large|memory", done.stderr, re.IGNORECASE):
        raise too_large
    if done.returncode:
        raise RuntimeError(f"outlines-core failed: {done.stderr.decode(errors='replace')[-300:]}")
    table = np.frombuffer(done.stdout, np.int32).reshape(-1, 256).copy()
    accepts = table[:, 0] > 0
    table[:, 0] = np.arange(len(table))
    return Automaton(table, accepts)


def _cause_of_refusal(pattern: str) -> str:
    """The engine gives no cause."""
    try:
        re.compile(re.sub(r"\\[pP](\{[^}]*\}|.)", "a", pattern))
    except re.error as error:
        return f"is not a regular expression: {error}"
    causes = {
        r"\(\?<?[=!]": "a look-ahead or look-behind",
        r"\\[1-9]|\(\?P=": "a back-reference",
        r"\\[bB]": "a word boundary",
        r"(?<![\[\\])[$^]|\\[AZz]": "an anchor inside a pattern",
    }
    cause = next((words for sign, words in causes.items() if re.search(sign, pattern)), None)
    return f"{cause or 'its syntax'} is not supported; the syntax is that of Rust's regex crate"
