"""Learn words as Gaussians, and see one word get other neighbours in other sentences."""

import argparse

import tfseqgen as tsg
import keras

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--corpus", nargs="+", help="text files (default: generated lines)")
parser.add_argument("--model", help="or one that `tfseqgen embed` has trained")
parser.add_argument("--word", default="bank")
parser.add_argument(
    "--sentences",
    nargs="+",
    default=["a boat near the bank of the river", "a loan from the bank with interest"],
)
parser.add_argument("--figure", default="outputs/senses.png")
arguments = parser.parse_args()
if not all(arguments.word in sentence.split() for sentence in arguments.sentences):
    parser.error(f"each of --sentences must hold {arguments.word!r}")
keras.utils.set_random_seed(0)

if arguments.model:
    model = tsg.models.load(arguments.model)
else:
    corpus = tsg.text.TextFiles(*arguments.corpus) if arguments.corpus else tsg.datasets.topics()
    model = tsg.models.BayesianSkipGram.for_corpus(corpus, lowercase=True)
    model.compile()
    model.fit(corpus)

uses = [(sentence, sentence.split().index(arguments.word)) for sentence in arguments.sentences]
neighbours = {"alone": model.most_similar(arguments.word, top_k=6)}
for sentence, position in uses:
    neighbours[sentence] = model.most_similar_in_context(sentence, position, top_k=6)
for place, ranking in neighbours.items():
    print(f"{arguments.word}, {place}:", ", ".join(word for word, _ in ranking))

words = {word for ranking in neighbours.values() for word, _ in ranking[:2]}
tsg.plots.plot_words(model, [arguments.word, *sorted(words)], arguments.figure, uses=uses)
print(f"Drew {arguments.figure}.")
