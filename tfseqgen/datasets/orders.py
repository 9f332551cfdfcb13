"""Generated orders at a café, with their fields as JSON."""

import random
from typing import Any

ORDER_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "drink": {"enum": ["coffee", "tea", "juice"]},
        "count": {"type": "integer"},
        "name": {"type": "string"},
    },
    "required": ["drink", "count"],
}
_COUNTS = {"one": 1, "a": 1, "two": 2, "three": 3, "four": 4}
_OPENINGS = ("", "I'd like ", "Can we get ", "Please bring ")
_SYLLABLES = ("ka", "lo", "mi", "ren", "su", "ta", "vin", "do", "bel", "ni", "or", "za")


def orders(count: int = 1000, seed: int = 0) -> tuple[list[str], list[dict[str, Any]]]:
    """Return requests, and for each an object that fits `ORDER_SCHEMA`. Most names are new."""
    rng = random.Random(seed)
    requests, fields = [], []
    for _ in range(count):
        word, drink = rng.choice([*_COUNTS]), rng.choice(["coffee", "tea", "juice"])
        order: dict[str, Any] = {"drink": drink, "count": _COUNTS[word]}
        request = f"{rng.choice(_OPENINGS)}{word} {drink}{'s' * (_COUNTS[word] > 1)}"
        if rng.random() < 0.8:
            order["name"] = name = "".join(rng.choices(_SYLLABLES, k=3)).capitalize()
            request = rng.choice([f"{request} for {name}", f"This is {name}. {request}"])
        requests.append(request)
        fields.append(order)
    return requests, fields
