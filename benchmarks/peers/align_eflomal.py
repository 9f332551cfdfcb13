"""eflomal with five-letter stems, in both directions."""

import sys
from pathlib import Path

import eflomal

source, target, forward, reverse = sys.argv[1:]
aligner = eflomal.Aligner(source_prefix_len=5, target_prefix_len=5)
with Path(source).open(encoding="utf-8") as sources, Path(target).open(encoding="utf-8") as targets:
    aligner.align(sources, targets, links_filename_fwd=forward, links_filename_rev=reverse)
