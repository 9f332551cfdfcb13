"""What each objective adds to the first stage that unpaired.py saved, on validation data."""

import keras
import unpaired_tasks

import tfseqgen as tsg
from tfseqgen.recipes.unpaired.command import recipe_class


def trials(recipe: tsg.recipes.Recipe) -> dict[str, list[tsg.objectives.Objective]]:
    goals = tsg.objectives

    def adversary(**settings: float | str) -> tsg.objectives.Objective:
        judge = tsg.models.Discriminator(recipe.model.target_tokenizer, width=64, decoder_depth=1)
        return goals.Adversarial(judge, warm_up=20, **settings)

    if isinstance(recipe, tsg.recipes.Summarization):
        reconstruction = goals.Reconstruction(
            to="b", length=recipe.length, num_samples=2, kl_weight=0.02
        )
        return {
            "rewards": recipe.objectives(),
            "reconstruction": [reconstruction],
            "adversary": [adversary(to="b")],
        }
    if isinstance(recipe, tsg.recipes.StyleTransfer):
        return {
            "rewards": recipe.objectives(),
            "back-translation": [goals.BackTranslation(foreign_ratio=1.5)],
            "both": [*recipe.objectives(), goals.BackTranslation(foreign_ratio=None, weight=0.03)],
            "rewards and adversary": [*recipe.objectives(), adversary(weight=0.1)],
        }
    return {
        "back-translation": [goals.BackTranslation()],
        "no word barred": recipe.objectives(),
        "with noise": [goals.BackTranslation(drop=0.1, shuffle=1)],
        "with denoising": [goals.BackTranslation(), goals.Denoising(weight=0.3)],
        "with an encoder adversary": [goals.BackTranslation(), goals.EncoderAdversary(weight=0.3)],
        "with an output adversary": [goals.BackTranslation(), adversary()],
    }


def main() -> None:
    parser = unpaired_tasks.parser(__doc__)
    parser.add_argument("--minutes", type=float, default=2, help="for each trial")
    parser.add_argument("--only", nargs="+", metavar="TRIAL")
    arguments = parser.parse_args()
    task = unpaired_tasks.TASKS[arguments.task](arguments, is_test=False)
    keras.utils.set_random_seed(0)
    path = arguments.work / f"{arguments.task}-start.keras"
    recipe = recipe_class(arguments.task)(*task.corpora, start_from=path)
    start = recipe.model.get_weights()
    systems = {"the first stage": task.outputs(recipe.model.generate)}
    for name, objectives in trials(recipe).items():
        if arguments.only and name not in arguments.only:
            continue
        recipe.model.set_weights(start)
        trainer = tsg.Trainer(recipe.model, objectives)
        by_task = recipe.model.backbone.training_defaults.unpaired_task_settings
        trainer.compile(learning_rate=recipe.learning_rate if by_task else None)
        batch_tokens = recipe.batch_tokens if by_task else None
        trainer.fit(recipe.training, batch_tokens=batch_tokens, minutes=arguments.minutes)
        systems[name] = task.outputs(recipe.model.generate)
    task.report(systems)


if __name__ == "__main__":
    main()
