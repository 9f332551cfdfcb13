"""Our settings of sacreBLEU."""

from collections.abc import Iterable

import regex

from tfseqgen.tokenizers.scripts import UNSPACED

# sacreBLEU's others download a model or need further packages.
BLEU_TOKENIZERS = ("13a", "none", "intl", "zh", "char")


def tokenizer_for(references: str) -> str:
    """Choose sacreBLEU's tokenizer: "13a", unless much of the text is in an unspaced script."""
    unspaced = "".join(regex.findall(UNSPACED, references))
    if len(unspaced) <= len(references) / 5:
        return "13a"
    return "zh" if regex.fullmatch(r"\p{Han}+", unspaced) else "char"


def tokenizer_if_unspaced(texts: Iterable[str]) -> str | None:
    """Return the tokenizer that finds the words of these texts, or None if spaces part them."""
    tokenizer = tokenizer_for("".join(texts))
    return None if tokenizer == "13a" else tokenizer
