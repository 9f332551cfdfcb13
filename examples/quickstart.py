"""The whole path in a minute or two: likelihood, a reward, scores, export, and reloading.

With no arguments it turns dates as people write them into ISO dates. With --source and --target it
does the same steps on your own parallel files.
"""

import argparse
import sys
from pathlib import Path

import tfseqgen as tsg
import keras
import numpy as np
import tensorflow as tf

chrf = tsg.rewards.Chrf()


def closeness(samples: tsg.rewards.Samples) -> np.ndarray:
    """A reward is any function of the samples. This one adds a bonus for being exactly right."""
    exact = np.array(samples.outputs) == np.array(samples.references)
    return np.array(chrf(samples)) + exact


def show(title: str, model: tsg.models.Generator, sources: list[str], targets: list[str]) -> None:
    outputs = model.generate(sources)
    exact = np.mean(np.array(outputs) == np.array(targets))
    overlap = np.mean(chrf(tsg.rewards.Samples(outputs=outputs, references=targets)))
    print(f"\n{title}: {exact:.1%} exact, chrF {100 * overlap:.1f} on {len(sources)} unseen lines")
    for source, output, target in list(zip(sources, outputs, targets, strict=True))[:5]:
        print(f"  {source:32} -> {output}" + ("" if output == target else f"   (not {target})"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", help="a file of inputs, one a line")
    parser.add_argument("--target", help="a file of outputs, one a line")
    parser.add_argument("--tokens", choices=["word", "subword", "character"])
    parser.add_argument("--minutes", type=float, default=2, help="for training and tuning together")
    parser.add_argument("--out", type=Path, default=Path("outputs/quickstart"))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if (arguments.source is None) != (arguments.target is None):
        parser.error("give --source and --target together")
    arguments.out.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(arguments.seed)

    if arguments.source:
        corpus = tsg.text.read_parallel(arguments.source, arguments.target)
        tokens, plan = arguments.tokens or "word", {}
    else:
        corpus = tsg.datasets.dates(4000, seed=arguments.seed)
        # So few epochs leave the reward something to mend.
        tokens, plan = arguments.tokens or "character", {"epochs": 6, "batch_tokens": 1000}
    training, held_out = tsg.text.hold_out(*corpus, count=min(500, -(-len(corpus[0]) // 8)))

    model = tsg.models.for_corpus(*training, tokens=tokens)
    model.compile()
    model.fit(*training, minutes=0.6 * arguments.minutes, **plan)
    show("After likelihood", model, *held_out)

    trainer = tsg.Trainer(model, [tsg.objectives.Reinforce(closeness)])
    trainer.compile()
    trainer.fit(*training, epochs=1, minutes=0.4 * arguments.minutes)
    show("After the reward", model, *held_out)

    model.compile()  # Drops the optimizer's state, which is most of the file.
    model.save(arguments.out / "model.keras")
    model.export(arguments.out / "export")
    exported = tf.saved_model.load(arguments.out / "export")
    answers = exported.signatures["serving_default"](text=tf.constant(held_out[0]))["text"]
    same = [answer.decode() for answer in answers.numpy()] == model.generate(held_out[0])
    print(f"\nSaved in {arguments.out}. The reloaded export gives the same answers: {same}")
    if not same:
        sys.exit(1)


if __name__ == "__main__":
    try:
        main()
    except (tsg.InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
