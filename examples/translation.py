"""Train a translator, and score it with greedy and beam search on lines it has not seen."""

import argparse

import tfseqgen as tsg
import keras
import sacrebleu

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="*", metavar="SOURCE TARGET", help="default: generated dates")
parser.add_argument("--minutes", type=float, default=1)
parser.add_argument("--out", default="outputs/translator.keras")
parser.add_argument("--real", action="store_true", help="fetch and use Multi30k")
arguments = parser.parse_args()
keras.utils.set_random_seed(0)

if arguments.files:
    corpus = tsg.text.read_parallel(*arguments.files)
else:
    corpus = tsg.datasets.multi30k() if arguments.real else tsg.datasets.dates()
rest, (test_sources, test_targets) = tsg.text.hold_out(*corpus)
(sources, targets), validation = tsg.text.hold_out(*rest)

source_tokenizer = tsg.text.WordTokenizer.from_texts(sources, max_size=8000)
target_tokenizer = tsg.text.WordTokenizer.from_texts(targets, max_size=8000)
model = tsg.models.Seq2Seq(source_tokenizer, target_tokenizer)
model.summary()
model.compile()
model.fit(
    sources,
    targets,
    minutes=arguments.minutes,
    validation_data=validation,
    callbacks=[tsg.callbacks.KeepBest()],
)
model.save(arguments.out)

for sampler in (tsg.samplers.Greedy(), tsg.samplers.Beam(width=4)):
    outputs = model.generate(test_sources, sampler=sampler)
    print(sampler, sacrebleu.corpus_bleu(outputs, [test_targets], force=True), sep="\n  ")
    print(f"  {test_sources[0]} -> {outputs[0]}")
