"""Compare systems' outputs, with confidence intervals, p-values and baselines, in a report."""

import argparse
import random

import tfseqgen as tsg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("outputs", nargs="*", help="files (default: two made-up systems on dates)")
parser.add_argument("--references", nargs="+", default=[])
parser.add_argument("--sources")
parser.add_argument("--report", default="outputs/texts.html")
parser.add_argument("--real", action="store_true", help="fetch and use text GANs' COCO captions")
arguments = parser.parse_args()

real = None
if arguments.outputs:
    systems = {path: tsg.text.read_lines(path) for path in arguments.outputs}
    references = [tsg.text.read_lines(path) for path in arguments.references]
    sources = arguments.sources and tsg.text.read_lines(arguments.sources)
elif arguments.real:
    systems = {name: tsg.datasets.coco_captions(name)[:1000] for name in ("mle", "seqgan")}
    references, sources, real = [], None, tsg.datasets.coco_captions("test")
else:
    written, sources = tsg.datasets.dates(300)
    references, chance = [written], random.Random(0).random
    systems = {
        f"drops {share:.0%} of words": [
            " ".join(word for word in text.split() if chance() > share) for text in written
        ]
        for share in (0.1, 0.15)
    }

result = tsg.evaluation.compare_texts(
    systems, references=references or None, sources=sources, real=real
)
print(result)
tsg.plots.write_report(result, arguments.report)
print(f"Wrote {arguments.report}.")
