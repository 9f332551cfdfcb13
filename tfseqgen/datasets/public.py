"""Public data sets, each under its own terms.

`folder`, or else the variable `TFSEQGEN_DATA`, names a copy of your own. With neither, the files
are fetched into a cache.
"""

from pathlib import Path

from tfseqgen.data.reading import read_lines, read_parallel
from tfseqgen.datasets.fetching import locate
from tfseqgen.errors import require_choice
from tfseqgen.storage import PathLike
from tfseqgen.words.files import Substitution, WordPair, read_substitutions, read_word_pairs

_LANGUAGES = ("en", "fr", "de")
_COCO = {
    "train": "train",
    "test": "test",
    "mle": "published/mle",
    "seqgan": "published/seqgan",
    "leakgan": "published/leakgan",
}
_SIMILARITIES = {"men": "EN-MEN-TR-3k", "simlex": "EN-SIMLEX-999", "wordsim": "EN-WS-353-ALL"}


def multi30k(
    part: str = "train", *, source: str = "en", target: str = "fr", folder: PathLike | None = None
) -> tuple[list[str], list[str]]:
    """Load Multi30k's captions and translations (Elliott et al., 2016 and 2017).

    They are lowercased and tokenised.

    It is for non-commercial research and education.

    Args:
        part: "train", "valid" or "test", which is the Flickr test set of 2016.
        source, target: "en", "fr" or "de".
    """
    require_choice("part", part, ("train", "valid", "test"))
    sides = (
        require_choice("source", source, _LANGUAGES),
        require_choice("target", target, _LANGUAGES),
    )
    return read_parallel(*(locate(f"multi30k/{part}.{side}", folder) for side in sides))


def viggo_csv(part: str = "train", *, folder: PathLike | None = None) -> Path:
    """Return the path of a CSV file of facts about video games, `mr`, and texts for them, `ref`.

    It is ViGGO (Juraska et al., 2019), written by crowd workers, under CC BY-SA 4.0.

    Args:
        part: "train", "valid" or "test".
    """
    require_choice("part", part, ("train", "valid", "test"))
    return locate(f"viggo/{part}.csv", folder)


def coco_captions(part: str = "train", *, folder: PathLike | None = None) -> list[str]:
    """Load MS COCO's captions (CC BY 4.0), as split by Texygen (Zhu et al., 2018).

    Args:
        part: "train" or "test"; or "mle", "seqgan" or "leakgan" for Texygen's published samples.
    """
    return read_lines(locate(f"coco/{_COCO[require_choice('part', part, _COCO)]}.txt", folder))


def similarities(name: str, *, folder: PathLike | None = None) -> list[WordPair]:
    """Load people's ratings of pairs of words, for `evaluation.word_similarity`.

    Args:
        name: "men" (Bruni et al., 2014), "simlex" (Hill et al., 2015) or "wordsim" (Finkelstein
            et al., 2002).
    """
    stem = _SIMILARITIES[require_choice("name", name, _SIMILARITIES)]
    return read_word_pairs(locate(f"wordsim/{stem}.txt", folder))


def entailments(*, direction: bool = False, folder: PathLike | None = None) -> list[WordPair]:
    """Load the nouns of Baroni et al. (2012), for `evaluation.lexical_entailment`.

    Args:
        direction: only the pairs that entail, with the narrower word first.
    """
    stem = "baroni2012_direction" if direction else "baroni2012"
    return read_word_pairs(locate(f"entailment/{stem}.tsv", folder))


def substitutions(part: str = "test", *, folder: PathLike | None = None) -> list[Substitution]:
    """Load SemEval-2007 task 10 (McCarthy and Navigli), for `evaluation.lexical_substitution`.

    Args:
        part: "trial" or "test".
    """
    require_choice("part", part, ("trial", "test"))
    names = (f"lst_{part}.preprocessed", f"lst_{part}.gold", "lst.gold.candidates")
    return read_substitutions(*(locate(f"lexsub/{name}", folder) for name in names))
