"""Translate between two languages, from a corpus of each and no pairs."""

import argparse

import tfseqgen as tsg
import keras

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--corpora", nargs=2, metavar=("A", "B"), help="default: generated phrases")
parser.add_argument("--word-list", help="lines of a word of A and its translation in B")
parser.add_argument("--minutes", type=float, help="default: as the corpora call for")
parser.add_argument("--out", default="outputs/unpaired_translator.keras")
parser.add_argument("--real", action="store_true", help="fetch and use Multi30k")
arguments = parser.parse_args()
keras.utils.set_random_seed(0)

word_list = tsg.alignment.read_word_list(arguments.word_list) if arguments.word_list else []
if arguments.corpora:
    a, b = map(tsg.text.read_lines, arguments.corpora)
elif arguments.real:
    english, french = tsg.datasets.multi30k()
    half = len(english) // 2
    a, b = english[:half], french[half:]  # No text of one corpus is translated in the other.
else:
    a, b = tsg.datasets.phrases(2000, seed=0)[0], tsg.datasets.phrases(2000, seed=1)[1]
    # These two share no names or numbers for a dictionary to start from.
    word_list += [("the", "le"), ("dog", "chien"), ("sad", "triste")]
    word_list += [("sees", "voit"), ("now", "maintenant")]
recipe = tsg.recipes.Translation(a, b, word_list=word_list)
recipe.fit(minutes=arguments.minutes)
recipe.model.save(arguments.out)

print(recipe.score_card())
texts = recipe.held_out["a"][:3]
for rows in zip(texts, recipe.edit(texts), recipe.model.generate(texts), strict=True):
    print("{}\n  word by word: {}\n  the model: {}".format(*rows))
