"""Tasks that have no pairs, each a short arrangement of objectives."""

from tfseqgen.recipes.recipe import Recipe
from tfseqgen.recipes.style_transfer import StyleTransfer
from tfseqgen.recipes.summarization import Summarization
from tfseqgen.recipes.translation import Translation

__all__ = ["Recipe", "StyleTransfer", "Summarization", "Translation"]
