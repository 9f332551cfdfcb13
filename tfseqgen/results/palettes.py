"""A report's colours, for its page and its plots alike."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Palette:
    """One colour scheme. On `page` and `panel`, all but `rule` have a contrast of 4.5 or more."""

    page: str
    panel: str
    rule: str
    text: str
    muted: str
    accent: str
    good: str
    bad: str
    caution: str


PALETTES = {
    "light": Palette(
        page="#ffffff",
        panel="#f3f4f6",
        rule="#d5d8dd",
        text="#1b1d21",
        muted="#555b65",
        accent="#1a5aa6",
        good="#17692f",
        bad="#b3261e",
        caution="#8a4b00",
    ),
    "dark": Palette(
        page="#15171b",
        panel="#22252b",
        rule="#3c414a",
        text="#e8eaed",
        muted="#a9afb9",
        accent="#86b9f7",
        good="#7bd493",
        bad="#ff9c92",
        caution="#f0b866",
    ),
}
