"""Write headlines, from articles and the headlines of other articles."""

import argparse

import tfseqgen as tsg
import keras

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--corpora", nargs=2, metavar=("ARTICLES", "HEADLINES"), help="default: generated news"
)
parser.add_argument("--length", type=int, help="in words (default: that of the headlines)")
parser.add_argument("--from", dest="start_from", metavar="MODEL", help="default: from scratch")
parser.add_argument("--minutes", type=float, help="default: as the corpora call for")
parser.add_argument("--out", default="outputs/summarizer.keras")
arguments = parser.parse_args()
keras.utils.set_random_seed(0)

if arguments.corpora:
    articles, headlines = map(tsg.text.read_lines, arguments.corpora)
else:
    articles, headlines = tsg.datasets.news(seed=0)[0], tsg.datasets.news(seed=1)[1]
recipe = tsg.recipes.Summarization(
    articles, headlines, length=arguments.length, start_from=arguments.start_from
)
recipe.fit(minutes=arguments.minutes)
recipe.model.save(arguments.out)

print(recipe.score_card())
unseen = recipe.held_out["a"][:5]
print(*map("{}\n  -> {}".format, unseen, recipe.model.generate(unseen)), sep="\n")
