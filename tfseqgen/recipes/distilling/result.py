"""What `distill` returns."""

import dataclasses
from typing import Any

import tabulate

from tfseqgen.generation.generator import Generator
from tfseqgen.recipes.distilling.comparison import TeacherComparison
from tfseqgen.recipes.training.result import TrainResult
from tfseqgen.results.verdict import Verdict

_TITLES = {"chrf": "chrF", "bleu": "BLEU"}
_LOW_AGREEMENT = 50  # In chrF.


@dataclasses.dataclass(frozen=True, kw_only=True)
class DistillResult:
    """What `distill` returns. `print` gives the command's summary, and `to_dict` its JSON.

    Attributes:
        model: the student.
        comparison: its agreement with the teacher, and their quality, speed and size. An
            interrupted run has none.
        training: what `train` returned for it.
        labelled, dropped: how many inputs the teacher labelled, and how many each fault cost.
        labels: the file that keeps the labels.
        kl: with `kl_minutes`, the held-out KL to the teacher "before" and "after" that stage.
    """

    model: Generator
    comparison: TeacherComparison | None
    training: TrainResult
    labelled: int
    dropped: dict[str, int]
    labels: str | None
    kl: dict[str, float] | None

    @property
    def interrupted(self) -> bool:
        return self.training.interrupted

    @property
    def verdict(self) -> Verdict | None:
        """Whether the student is nearer to the teacher than a trivial system is."""
        return None if self.comparison is None else self.comparison.verdict

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "verdict": self.verdict and vars(self.verdict),
            "model": self.training.saved.model,
        }
        fields |= {"labels": self.labels, "labelled": self.labelled, "dropped": self.dropped}
        fields |= {"training": self.training.to_dict(), "kl": self.kl}
        if (compared := self.comparison) is None:
            return fields
        return fields | {
            "agreement": {
                "same": compared.same,
                **{x: compared.agreement[x].value for x in _TITLES},
            },
            "quality": compared.quality and compared.quality.to_dict(),
            "inputs_a_second": compared.speeds,
            "bytes": compared.sizes,
        }

    def __str__(self) -> str:
        if self.comparison is None:
            return str(self.training)
        compared = self.comparison
        lines = [f"Against the teacher's outputs. {self.verdict}", self._table(compared)]
        if self.kl:
            lines.append(
                "The KL to the teacher went from {before:.3f} to {after:.3f} nats a token.".format(
                    **self.kl
                )
            )
        if compared.agreement["chrf"].value < _LOW_AGREEMENT:
            learned = self.labelled - sum(self.dropped.values())
            lines.append(
                f"The student is far from its teacher, after {learned:,} labels. More inputs "
                "or minutes help, or a larger student. If the task has many right answers, give "
                "references."
            )
        kept = f" The labels are in {self.labels}." if self.labels else ""
        return "\n".join([*lines, f"{self.training.saved.message}{kept}".strip()])

    def _table(self, compared: TeacherComparison) -> str:
        rows = [
            [f"Agreement, {title}", f"{compared.agreement[x].value:.1f}", ""]
            for x, title in _TITLES.items()
        ]
        rows.append(["The very same output", f"{compared.same:.0%}", ""])
        who = ("student", "teacher")
        for name, title in _TITLES.items() if compared.quality else ():
            assert compared.quality is not None
            rows.append(
                [
                    f"{title}, on the references",
                    *(str(compared.quality.systems[x][name]) for x in who),
                ]
            )
        rows.append(["Inputs a second", *(f"{compared.speeds[x]:,.1f}" for x in who)])
        rows.append(
            [
                "Megabytes",
                *(f"{compared.sizes[x] / 1e6:,.1f}" if x in compared.sizes else "" for x in who),
            ]
        )
        return tabulate.tabulate(
            rows, ["", *who], disable_numparse=True, colalign=("left", "right", "right")
        )
