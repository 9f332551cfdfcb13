"""A script that has outlines-core build an automaton over bytes, from the pattern on its input.

It runs in a process of its own, which can be ended: a short pattern may have billions of states.
It writes 256 next states for each state, as int32. State 0 is dead, and state 1 is the start. The
column of the byte 0 holds whether a state accepts.
"""

import array
import sys

import outlines_core

_MOST_MEMORY = 2**31
_END = 256


def main(most_states: int) -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    vocabulary = outlines_core.Vocabulary(_END, {bytes([x]): [x] for x in range(_END)})
    # The library stops at a first match, as of "a" for "a|ab". A closing byte makes it go on.
    pattern = f"(?:{sys.stdin.buffer.read().decode()})\\x00"
    try:
        index = outlines_core.Index(pattern, vocabulary)
    except ValueError as error:
        sys.exit(f"refused: {error}")
    transitions, finals = index.get_transitions(), index.get_final_states()
    states, numbers = [index.get_initial_state()], {index.get_initial_state(): 1}
    table = array.array("i", [0] * _END)
    for state in states:  # It grows.
        row = [0] * _END
        for byte, following in sorted(transitions.get(state, {}).items()):
            if byte == 0:
                row[0] = following in finals
            elif byte != _END:
                if following not in numbers:
                    states.append(following)
                    numbers[following] = len(states)
                row[byte] = numbers[following]
        if len(states) > most_states:
            sys.exit("too large")
        table.extend(row)
    sys.stdout.buffer.write(table.tobytes())


if __name__ == "__main__":
    main(int(sys.argv[1]))
