"""Scores of a recipe with default settings, and of each stage on the way."""

import time

import keras
import unpaired_tasks

from tfseqgen.recipes.unpaired.command import recipe_class


def main() -> None:
    parser = unpaired_tasks.parser(__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--from", dest="start_from", metavar="MODEL")
    parser.add_argument("--teacher", help="who proposes the pseudo-pairs")
    parser.add_argument("--prompts", nargs=2, default=(), help="the teacher's, to write a and b")
    parser.add_argument("--start-share", type=float, help="1 gives the first stage all the time")
    parser.add_argument(
        "--validation", action="store_true", help="score that, and not the test set"
    )
    arguments = parser.parse_args()
    task = unpaired_tasks.TASKS[arguments.task](arguments, is_test=not arguments.validation)
    keras.utils.set_random_seed(0)
    options = {"start_from": arguments.start_from}
    if arguments.teacher:
        options |= {"teacher": arguments.teacher, "labels": arguments.work / "labels.jsonl"}
        options["prompts"] = dict(zip("ab", arguments.prompts, strict=False))
    clock = Clock()
    with clock:
        recipe = recipe_class(arguments.task.replace("formality", "style"))(
            *task.corpora, **options
        )
        share = arguments.start_share or recipe.start_share
        recipe.start(minutes=share * arguments.minutes)
    recipe.model.save(arguments.work / f"{arguments.task}-start.keras")
    systems = {"the simple edits": task.outputs(recipe.edit)}
    systems["the first stage"] = last = task.outputs(recipe.model.generate)
    if share < 1:
        with clock:
            history = recipe.improve(minutes=(1 - share) * arguments.minutes).history
        print("held-out scores:", *(f"{score:.1f}" for score in history["score"]))
        recipe.model.save(arguments.work / f"{arguments.task}.keras")
        systems["with the objectives"] = last = task.outputs(recipe.model.generate)
    print(f"{clock.seconds / 60:.1f} minutes; alarms: {recipe.alarms}")
    for to, outputs in last.items():
        lines = map("{}\t{}\n".format, task.sources[to], outputs)
        (arguments.work / f"{arguments.task}.{to}.tsv").write_text("".join(lines), "utf-8")
    print(*recipe.proposals.values(), recipe.score_card(), sep="\n")
    task.report(systems)


class Clock:
    """Adds up the time spent inside it."""

    seconds = 0.0

    def __enter__(self) -> None:
        self.seconds -= time.perf_counter()

    def __exit__(self, *error: object) -> None:
        self.seconds += time.perf_counter()


if __name__ == "__main__":
    main()
