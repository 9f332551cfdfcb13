"""Test scores of a recipe with default settings, and of each stage on the way."""

import time

import keras
import unpaired_tasks

from tfseqgen import recipes
from tfseqgen.cli.unpaired import RECIPES


def main() -> None:
    arguments = unpaired_tasks.parser(__doc__).parse_args()
    task = unpaired_tasks.TASKS[arguments.task](arguments, is_test=True)
    keras.utils.set_random_seed(0)
    start = time.perf_counter()
    recipe = getattr(recipes, RECIPES[arguments.task])(*task.corpora)
    systems = {"the simple edits": task.outputs(recipe.edit)}
    recipe.start()
    recipe.model.save(arguments.work / f"{arguments.task}-start.keras")
    systems["the start"] = task.outputs(recipe.model.generate)
    recipe.improve()
    systems["tfseqgen"] = task.outputs(recipe.model.generate)
    print(recipe.score_card())
    print(f"{(time.perf_counter() - start) / 60:.1f} minutes; alarms: {recipe.alarms}")
    recipe.model.save(arguments.work / f"{arguments.task}.keras")
    for to, outputs in systems["tfseqgen"].items():
        lines = map("{}\t{}\n".format, task.sources[to], outputs)
        (arguments.work / f"{arguments.task}.{to}.tsv").write_text("".join(lines), "utf-8")
    task.report(systems)


if __name__ == "__main__":
    main()
