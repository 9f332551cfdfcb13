"""How a metric is named, and its values spelled, for a person."""

import dataclasses

HIGHER_IS_BETTER = "higher is better"
LOWER_IS_BETTER = "lower is better"
_ACRONYMS = {"aer": "AER", "f1": "F1", "gap": "GAP", "spearman": "Spearman's correlation"}


@dataclasses.dataclass(frozen=True)
class Label:
    """A metric in words.

    Attributes:
        title: its name, as within a sentence.
        meaning: how to read a value.
        is_percent: whether its values, which lie from 0 to 1, are shown as percentages. That puts
            them on the scale of BLEU and chrF, and leaves them the numbers that they are.
    """

    title: str
    meaning: str = ""
    is_percent: bool = False

    @classmethod
    def of_key(cls, metric: str) -> "Label":
        """Return a label for a metric of which only the key is known."""
        return cls(_ACRONYMS.get(metric, metric.replace("_", " ")))

    def spell(self, value: float) -> str:
        return number_text(value, is_percent=self.is_percent)


def number_text(value: float, *, is_percent: bool = False) -> str:
    """Return a score as verdicts and tables give it.

    >>> number_text(0.63821, is_percent=True), number_text(0.63821), number_text(51234.5)
    ('63.82%', '0.6382', '51234')
    """
    if is_percent:
        return f"{100 * value:.4g}%"
    return f"{value:.0f}" if 9999 < abs(value) < 1e9 else f"{value:.4g}"
