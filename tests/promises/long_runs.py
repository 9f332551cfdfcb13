"""Runs that were cut off in their second epoch, while callbacks held copies of the weights.

`python -m tests.promises.long_runs FOLDER` adds a set to a release's folder.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np

import tfseqgen as tsg
from tests.promises.assemblies import SIZES, backbone, words
from tests.promises.in_training import CHOICES, SOURCES, TARGETS, tokenizers
from tests.promises.state import briefly, killed_after, state_on_resuming

PAIRS = SOURCES, TARGETS
# Names make `fit` add examples for a model that passes them through, which only `train` once did.
NAMED = [f"we saw {name}." for name in ("Anna", "Boris", "Clara", "Dmitri")] * 3
PROSE = NAMED, [text.replace("we saw", "on a vu") for text in NAMED]
TINY = {"width": 4, "depth": 1, "heads": 1}


class Worsen(keras.callbacks.Callback):
    """Makes the first epoch the best, so that a run ends with weights that it stored in a list."""

    def on_epoch_end(self, epoch, logs):
        logs["val_loss"] += 100 * epoch


def fit(model, data, folder, keeper=None, **settings):
    keeper = keeper or tsg.callbacks.KeepBest("val_loss")
    model.compile()
    hooks = [Worsen(), tsg.callbacks.Checkpoint(folder), keeper]
    settings = {"validation_data": data if len(data) == 2 else data[0], **settings}
    model.fit(*data, epochs=2, callbacks=hooks, verbose=0, **settings)
    return model


def translator(folder):
    model = tsg.models.Seq2Seq(*tokenizers(), **SIZES)
    stop = keras.callbacks.EarlyStopping(patience=5, restore_best_weights=True)
    return fit(model, PAIRS, folder, stop, batch_size=2).log_prob(*PAIRS)


def reward_model(folder):
    model = tsg.models.RewardModel(words(), words(), **SIZES)
    return fit(model, [CHOICES], folder, batch_size=2).score(*PAIRS)


def given_reward_model(folder):
    network = backbone(tsg.layers.TransformerBackbone, SIZES)
    model = tsg.models.RewardModel(words(), words(), backbone=network)
    return fit(model, [CHOICES], folder, batch_size=2).score(*PAIRS)


def pass_through(folder):
    keras.utils.set_random_seed(0)  # The added examples follow it.
    model = tsg.models.for_corpus(*PROSE, tokens="pass-through", **TINY)
    return fit(model, PROSE, folder, batch_size=6).log_prob(*PROSE)[:2]


def with_new_words(folder):
    """Today's `fit` would add these words, which the run never had."""
    model = tsg.models.load(Path(__file__).parent / "files" / "2" / "language_model.keras")
    return fit(model, [NAMED], folder, batch_size=6).log_prob(NAMED[:2])


def pass_through_recipe(folder):
    settings = {"tokens": "pass-through", "epochs": 2, "validate_by": "loss", "seed": 5, **TINY}
    result = tsg.recipes.train(
        *PROSE,
        validation_data=PROSE,
        checkpoint=folder,
        callbacks=[Worsen()],
        batch_tokens=60,
        **settings,
    )
    return result.model.log_prob(*PROSE)[:2]


# Each run, and the steps after which it is killed.
RUNS = {
    run.__name__: (run, steps)
    for run, steps in [
        (translator, 3),
        (reward_model, 3),
        (given_reward_model, 3),
        (pass_through, 3),
        (with_new_words, 3),
        (pass_through_recipe, 5),
    ]
}


@briefly()
def answer(path):
    """Return the state on resuming, and the answers of the first epoch's weights."""
    answers = []
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(path, Path(scratch, "run"))
        _, *state = state_on_resuming(lambda: answers.append(RUNS[path.name][0](copy)))
    return [state, np.array(answers).tolist()]


if __name__ == "__main__":
    release = Path(sys.argv[1]).resolve() / "long_runs"
    for name, (run, steps) in RUNS.items():
        keras.utils.set_random_seed(0)
        with briefly(), killed_after(steps):
            run(release / name)
    rows = ",\n".join(f"{json.dumps(name)}: {json.dumps(answer(release / name))}" for name in RUNS)
    (release / "expected.json").write_text(f"{{\n{rows}\n}}\n", encoding="utf-8")
