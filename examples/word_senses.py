"""Learn words as Gaussians, and find the senses of one word."""

import argparse

import tfseqgen as tsg
import keras

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--corpus", nargs="+", help="text files (default: generated lines)")
parser.add_argument("--model", help="from `tfseqgen embed` (default: train one)")
parser.add_argument("--word", default="bank")
parser.add_argument("--figure", default="outputs/senses.png")
arguments = parser.parse_args()
keras.utils.set_random_seed(0)

corpus = tsg.text.TextFiles(*arguments.corpus) if arguments.corpus else tsg.datasets.topics()
if arguments.model:
    model = tsg.models.load(arguments.model)
else:
    model = tsg.models.BayesianSkipGram.for_corpus(corpus, lowercase=True)
    model.compile()
    model.fit(corpus)

senses = model.senses(arguments.word, corpus)
print(senses)
tsg.plots.plot_senses(senses, arguments.figure)
print(f"Drew {arguments.figure}.")
