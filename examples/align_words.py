"""Align words with `WordAligner` or the published EmbedAlign, draw one pair, and export."""

import argparse
from pathlib import Path

import tfseqgen as tsg
import keras
import tensorflow as tf

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--source", help="tokenised sentences (default: generated English and French)")
parser.add_argument("--target", help="their translations")
parser.add_argument("--gold", help="NAACL or Pharaoh links for the first pairs")
parser.add_argument("--embed-align", metavar="ENCODER", help="embedding, bilstm, mean or window")
parser.add_argument("--out", type=Path, default=Path("outputs"), help="a folder")
parser.add_argument("--real", action="store_true", help="fetch and use Multi30k")
arguments = parser.parse_args()
if (arguments.source is None) != (arguments.target is None):
    parser.error("give --source and --target together")
keras.utils.set_random_seed(0)

if arguments.source:
    sources, targets = tsg.text.read_parallel(arguments.source, arguments.target)
else:
    sources, targets = tsg.datasets.multi30k() if arguments.real else tsg.datasets.phrases()
gold = tsg.alignment.read_gold(arguments.gold) if arguments.gold else []
if arguments.embed_align:
    tokenizers = (tsg.text.WordTokenizer.from_texts(x, max_size=30_000) for x in (sources, targets))
    model = tsg.models.EmbedAlign(*tokenizers, encoder=arguments.embed_align)
    model.compile()
    model.fit(sources, targets, epochs=max(1, 40_000 // len(sources)))
else:
    model = tsg.models.WordAligner.for_corpus(sources, targets)
    model.compile()
    model.fit(sources, targets)
    print(*(f"{entry.source} = {entry.target}" for entry in model.word_list()[:10]), sep="\n")

(first,) = model.align(sources[:1], targets[:1])
for i, j in sorted(first.links):
    print(f"{sources[0].split()[i]:>15} {first.posterior[i, j]:.2f} {targets[0].split()[j]}")
tsg.plots.plot_alignment(first, sources[0], targets[0], arguments.out / "alignment.png")
if gold:
    found = model.align(sources[: len(gold)], targets[: len(gold)])
    print(tsg.evaluation.compare_alignments(found, gold, sources=sources, targets=targets))

model.export(arguments.out / "aligner")
exported = tf.saved_model.load(arguments.out / "aligner")
answer = exported.serve(source=tf.constant(sources[:1]), target=tf.constant(targets[:1]))
print("The export's links:", answer["links"].numpy()[0].decode())
print(f"Wrote alignment.png and aligner in {arguments.out}.")
