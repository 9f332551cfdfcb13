"""Word links: what an aligner returns, and the files that hold them."""

from tfseqgen.alignment.files import GoldLinks, read_gold, read_links, read_pairs, stream_pairs
from tfseqgen.alignment.links import Alignment
from tfseqgen.alignment.symmetrization import grow_diag_final_and
from tfseqgen.alignment.word_list import Translation, read_word_list, write_word_list

__all__ = [
    "Alignment",
    "GoldLinks",
    "Translation",
    "grow_diag_final_and",
    "read_gold",
    "read_links",
    "read_pairs",
    "read_word_list",
    "stream_pairs",
    "write_word_list",
]
