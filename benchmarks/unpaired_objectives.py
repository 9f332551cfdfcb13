"""What each objective adds in a short run from a recipe's start, on validation data."""

import keras
import unpaired_tasks

import tfseqgen as tsg
from tfseqgen import recipes
from tfseqgen.cli.unpaired import RECIPES


def trials(recipe: tsg.recipes.Recipe) -> dict[str, list[tsg.objectives.Objective]]:
    goals = tsg.objectives
    if isinstance(recipe, tsg.recipes.Summarization):
        reconstruction, adversary = recipe.objectives()
        return {"reconstruction": [reconstruction], "adversary": [adversary]}
    discriminator = tsg.models.Discriminator(*recipe.model.tokenizers(), width=64, decoder_depth=1)
    return {
        "back-translation": recipe.objectives()[:1],
        "with no word barred": [goals.BackTranslation(foreign_ratio=None)],
        "with denoising": [recipe.objectives()[0], goals.Denoising(weight=0.3)],
        "with an encoder adversary": [recipe.objectives()[0], goals.EncoderAdversary(weight=0.3)],
        "with an output adversary": [
            recipe.objectives()[0],
            goals.Adversarial(discriminator, warm_up=20),
        ],
    }


def main() -> None:
    parser = unpaired_tasks.parser(__doc__)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--start-minutes", type=float, help="default: take unpaired.py's start")
    arguments = parser.parse_args()
    task = unpaired_tasks.TASKS[arguments.task](arguments, is_test=False)
    keras.utils.set_random_seed(0)
    recipe = getattr(recipes, RECIPES[arguments.task])(*task.corpora)
    if arguments.start_minutes:
        recipe.start(minutes=arguments.start_minutes)
    else:
        recipe.model = tsg.models.load(arguments.work / f"{arguments.task}-start.keras")
    start = recipe.model.get_weights()
    systems = {"the start": task.outputs(recipe.model.generate)}
    for name, objectives in trials(recipe).items():
        recipe.model.set_weights(start)
        trainer = tsg.Trainer(recipe.model, objectives)
        trainer.compile(learning_rate=recipe.learning_rate)
        settings = {"batch_tokens": recipe.batch_tokens, "steps_per_epoch": arguments.steps}
        trainer.fit(recipe.training, verbose=2, **settings)
        systems[name] = task.outputs(recipe.model.generate)
    task.report(systems)


if __name__ == "__main__":
    main()
