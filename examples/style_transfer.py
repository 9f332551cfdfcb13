"""Rewrite texts in another style, from a corpus of each style and no pairs."""

import argparse

import tfseqgen as tsg
import keras

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--corpora", nargs=2, metavar=("A", "B"), help="default: generated reviews")
parser.add_argument("--from", dest="start_from", metavar="MODEL", help="default: from scratch")
parser.add_argument("--minutes", type=float, help="default: as the corpora call for")
parser.add_argument("--out", default="outputs/style.keras")
arguments = parser.parse_args()
keras.utils.set_random_seed(0)

a, b = map(tsg.text.read_lines, arguments.corpora) if arguments.corpora else tsg.datasets.reviews()
recipe = tsg.recipes.StyleTransfer(a, b, start_from=arguments.start_from)
recipe.fit(minutes=arguments.minutes)
recipe.model.save(arguments.out)

print(recipe.score_card())
for source, to in (("a", "b"), ("b", "a")):
    texts = recipe.held_out[source][:3]
    print(*map("{} -> {}".format, texts, recipe.model.generate(texts, to=to)), sep="\n")
