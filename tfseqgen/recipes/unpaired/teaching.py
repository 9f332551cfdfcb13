"""Pseudo-pairs that a teacher proposes, and that a recipe's own scores accept or reject."""

import dataclasses
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tfseqgen.data.texts import spread
from tfseqgen.errors import InputError
from tfseqgen.teaching.filters import choose_labels
from tfseqgen.teaching.label_file import LabelFile
from tfseqgen.teaching.labelling import Labeller
from tfseqgen.teaching.prompts import PLACE, Template
from tfseqgen.teaching.teacher import Teacher
from tfseqgen.tokenizers.word_tokenizer import looks_tokenised

EXAMPLES = "{examples}"
PROBED = 24  # Texts, on which each prompt is tried.
_PROBE_SHARE = 0.3  # Of the time, at most.
_SEEN_FOR_FORM = 2000
_ECHO = re.compile(r"^(Text|Rewrite): *")  # Of the examples in a prompt.
_QUOTED = re.compile(r'["“](.*)["”]')

# From sources and their labels to a mask of the pairs that are fit to learn.
Accept = Callable[[list[str], list[str]], np.ndarray]


@dataclasses.dataclass(frozen=True)
class Proposals:
    """The accepted labels by their sources, the sources of the others, and the teacher's time."""

    labels: dict[str, str]
    rejected: list[str]
    seconds: float
    prompt: str

    @property
    def accepted_share(self) -> float:
        return len(self.labels) / max(len(self.labels) + len(self.rejected), 1)

    def __str__(self) -> str:
        count = len(self.labels) + len(self.rejected)
        prompt = textwrap.shorten(self.prompt, 70, placeholder=" ...")
        return f"{len(self.labels):,} of {count:,} labels were accepted, under {prompt!r}"


@dataclasses.dataclass(frozen=True)
class Teaching:
    """A teacher, the file of its labels, and any of the user's prompts by the domain to write."""

    teacher: Teacher
    file: LabelFile
    prompts: Mapping[str, str]

    def propose(
        self,
        sources: list[str],
        prompts: Sequence[str],
        real: Sequence[str],
        accept: Accept,
        minutes: float,
    ) -> Proposals:
        """Label sources until the time is up, under the prompt that does best on the first few.

        A large teacher learns from examples in its prompt, and a small one copies them.

        Args:
            real: texts of the wanted domain, whose case and spacing the labels are given.
        """
        in_form = _form_of(real)

        def under(prompt: str, texts: list[str], minutes: float) -> Proposals:
            labelled = Labeller(self.teacher, Template(prompt), self.file).label(texts, minutes)
            tidied = [
                [label._replace(text=in_form(label.text)) for label in labels]
                for labels in labelled.labels
            ]
            try:
                sound = choose_labels(dataclasses.replace(labelled, labels=tidied))
            except InputError:  # Under this prompt, every label was empty, cut or repeating.
                return Proposals({}, labelled.sources, labelled.seconds, prompt)
            pairs = zip(
                sound.sources, sound.targets, accept(sound.sources, sound.targets), strict=True
            )
            shown = set(map(in_form, prompt.splitlines()))
            labels = {
                x: label for x, label, is_accepted in pairs if is_accepted and label not in shown
            }
            rejected = [source for source in labelled.sources if source not in labels]
            return Proposals(labels, rejected, labelled.seconds, prompt)

        each = _PROBE_SHARE * minutes / len(prompts)
        probes = [under(prompt, sources[:PROBED], each) for prompt in prompts]
        best = max(probes, key=lambda probe: probe.accepted_share)
        if not best.labels:  # The rest is not worth paying for.
            return best
        prompt, spent = best.prompt, sum(probe.seconds for probe in probes if probe is not best)
        proposals = under(prompt, sources, max(minutes - spent / 60, minutes / 2))
        return dataclasses.replace(proposals, seconds=proposals.seconds + spent)


def with_examples(prompt: str, examples: Sequence[str]) -> str:
    """Put texts in the place of `{examples}`, one a line. None of them can pass for `{text}`."""
    return prompt.replace(EXAMPLES, "\n".join(examples).replace(PLACE, "text"))


def _form_of(real: Sequence[str]) -> Callable[[str], str]:
    """Return what makes a label one line, in the case and the spacing that these texts have."""
    seen = spread(real, _SEEN_FOR_FORM)
    whole, is_tokenised = "\n".join(seen), looks_tokenised(seen)
    is_lower_case = whole == whole.lower()
    # Such as "n't" and "'s", where the corpus sets them apart.
    clitics = set(re.findall(r"(?<=\w )(?:n't|'\w{1,2})(?= )", whole))
    apart = "|".join([r"[.,!?;:]+(?=\s|$)", *(rf"{re.escape(x)}\b" for x in sorted(clitics))])

    def in_form(label: str) -> str:
        label = _ECHO.sub("", label.strip().partition("\n")[0].strip())
        label = quoted[1] if (quoted := _QUOTED.fullmatch(label)) else label
        label = label.lower() if is_lower_case else label
        return re.sub(rf"(?<=\S)(?<!\.\w)({apart})", r" \1", label) if is_tokenised else label

    return in_form
