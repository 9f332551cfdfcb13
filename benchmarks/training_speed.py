"""Target tokens a second in training, against PyTorch with the same model and batches."""

import random
import statistics
import time
from typing import Any

import harness
import keras
import numpy as np

import tfseqgen as tsg
from tfseqgen.data.batching import Batches

WARM_UP = 5


class Clock(keras.callbacks.Callback):
    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.end = time.perf_counter()
        if batch == WARM_UP - 1:
            self.start = self.end


def main() -> None:
    parser = harness.parser(__doc__, peers=True)
    parser.add_argument("--pairs", type=int, default=4000, help="timed in each round")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    folder = arguments.data / "multi30k"
    sources, targets = tsg.text.read_parallel(folder / "train.en", folder / "train.fr")
    model = tsg.models.for_corpus(sources, targets)
    model.compile()

    corpus = sources[: arguments.pairs], targets[: arguments.pairs]
    plan = Batches(
        model.encode_examples(tsg.text.Pairs(*corpus)), batch_tokens=model.default_batch_tokens
    )
    random.seed(0)  # `fit` seeds its shuffle in the same way.
    batches = [plan.take(rows) for rows in plan.plan(np.random.default_rng(random.getrandbits(64)))]
    tokens = sum(np.count_nonzero(batch["target_ids"]) for batch in batches[WARM_UP:])
    job = arguments.work / "training-speed.npz"
    job.parent.mkdir(parents=True, exist_ok=True)
    sizes = model.backbone.sizes
    np.savez(
        job,
        sizes=[tokenizer.vocabulary_size for tokenizer in model.tokenizers()],
        shape=[sizes.width, sizes.heads, sizes.encoder_depth, sizes.decoder_depth],
        dropout=sizes.dropout,
        **{
            f"{side}{n}": batch[f"{side}_ids"]
            for n, batch in enumerate(batches)
            for side in plan.columns
        },
    )

    ratios = []
    for _ in range(arguments.rounds):
        clock = Clock()
        random.seed(0)
        model.fit(*corpus, callbacks=[clock], verbose=0)
        peer = harness.peer(arguments.peers, "torch_training.py", job, len(batches), WARM_UP)
        ours, theirs = tokens / (clock.end - clock.start), tokens / peer["seconds"]
        ratios.append(ours / theirs)
        print(f"tfseqgen {ours:.0f}, PyTorch {theirs:.0f} tokens a second: {ratios[-1]:.2f} times")
    weights = sum(np.prod(weight.shape) for weight in model.trainable_weights)
    print(f"median {statistics.median(ratios):.2f}; weights {weights} and {peer['weights']}")


if __name__ == "__main__":
    main()
