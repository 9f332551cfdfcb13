"""Dates as people write them, paired with their ISO form."""

import datetime
import random

from tfseqgen.errors import InputError, require_count

_FIRST = datetime.date(1950, 1, 1)
_LAST = datetime.date(2049, 12, 31)
# Spelled out because `strftime` follows the locale.
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_STYLES = (
    "{day} {name} {year}",
    "{name} {day}, {year}",
    "{name:.3} {day}, {year}",
    "{name:.3}. {ordinal} {year}",
    "{day:02}-{name:.3}-{year}",
    "the {ordinal} of {name}, {year}",
    "{weekday}, {name} {day}, {year}",
    "{weekday:.3} {day} {name:.3} {year}",
    "{day}.{month}.{year}",
    "{month}/{day}/{year}",
)


def dates(count: int = 10_000, *, seed: int = 0) -> tuple[list[str], list[str]]:
    """Generate sources and targets for `count` different days between 1950 and 2049.

    >>> dates(1)
    (['Friday, February 15, 2019'], ['2019-02-15'])
    """
    days = range(_FIRST.toordinal(), _LAST.toordinal() + 1)
    if require_count("count", count) > len(days):
        raise InputError(f"count can be at most {len(days)}, the number of days, not {count}")
    rng = random.Random(seed)
    chosen = [datetime.date.fromordinal(day) for day in rng.sample(days, count)]
    sources = [_write(date, rng.choice(_STYLES)) for date in chosen]
    return sources, [date.isoformat() for date in chosen]


def _write(date: datetime.date, style: str) -> str:
    suffix = "th" if 10 < date.day < 14 else {1: "st", 2: "nd", 3: "rd"}.get(date.day % 10, "th")
    return style.format(
        day=date.day,
        ordinal=f"{date.day}{suffix}",
        month=date.month,
        name=_MONTHS[date.month - 1],
        weekday=_WEEKDAYS[date.weekday()],
        year=date.year,
    )
