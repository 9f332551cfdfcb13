"""Learn words as Gaussians, and find the senses of one word."""

import argparse

import tfseqgen as tsg
import keras

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--corpus", nargs="+", help="text files (default: generated lines)")
parser.add_argument("--model", help="from `tfseqgen embed` (default: train one)")
parser.add_argument("--word", help='default: "bank", or "rock" with --real')
parser.add_argument("--figure", default="outputs/senses.png")
parser.add_argument("--real", action="store_true", help="fetch and use Multi30k's English")
arguments = parser.parse_args()
keras.utils.set_random_seed(0)

if arguments.corpus:
    corpus = tsg.text.TextFiles(*arguments.corpus)
else:
    corpus = tsg.datasets.multi30k()[0] if arguments.real else tsg.datasets.topics()
if arguments.model:
    model = tsg.models.load(arguments.model)
else:
    model = tsg.models.BayesianSkipGram.for_corpus(corpus, lowercase=True)
    model.compile()
    model.fit(corpus)

senses = model.senses(arguments.word or ("rock" if arguments.real else "bank"), corpus)
print(senses)
tsg.plots.plot_senses(senses, arguments.figure)
print(f"Drew {arguments.figure}.")
