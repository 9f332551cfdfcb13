"""Make a model brief with a reward written in Python, while a KL penalty keeps it fluent."""

import argparse

import tfseqgen as tsg
import keras
import numpy as np

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", help="a Seq2Seq (default: train one that spells out ISO dates)")
parser.add_argument("--source", help="a file of inputs for it; tuning needs no targets")
parser.add_argument("--minutes", type=float, default=1)
parser.add_argument("--out", default="outputs/brief.keras")
parser.add_argument("--real", action="store_true", help="fetch and use Multi30k")
arguments = parser.parse_args()
if (arguments.model is None) != (arguments.source is None):
    parser.error("give --model and --source together")
keras.utils.set_random_seed(0)

if arguments.model:
    model = tsg.models.load(arguments.model)
    sources = tsg.text.read_lines(arguments.source)
else:
    if arguments.real:
        sources, targets = tsg.datasets.multi30k()
    else:
        targets, sources = tsg.datasets.dates()
    model = tsg.models.for_corpus(sources, targets, tokens=None if arguments.real else "character")
    model.compile()
    model.fit(sources, targets, minutes=arguments.minutes)
(sources,), (held_out,) = tsg.text.hold_out(sources)


def brevity(samples: tsg.rewards.Samples) -> list[int]:
    return [-len(text.split()) for text in samples.outputs]


def show(title: str) -> None:
    outputs = model.generate(held_out, sampler=tsg.samplers.Random(seed=0))
    print(f"{title}: {np.mean([len(text.split()) for text in outputs]):.1f} words")
    for source, output in zip(held_out[:4], outputs, strict=False):
        print(f"  {source} -> {output}")


show("Before")
trainer = tsg.Trainer(model, [tsg.objectives.Reinforce(brevity, num_samples=4, kl_weight=0.5)])
trainer.compile()
trainer.fit(sources, minutes=arguments.minutes)
show("After")
model.save(arguments.out)
