"""A reward for some of the facts on ViGGO, with targets and on prompts alone. BLEU shows the rest.

Each run starts from the model that `viggo.py --systems tfseqgen` leaves, and takes as many steps.
"""

import re
import warnings

import harness
import numpy as np
import viggo_data

import tfseqgen as tsg

COUNTED = "name|developer|release_year"


def some_facts(samples: tsg.rewards.Samples) -> list[float]:
    """A reward: the share of the names and years that an output mentions."""
    facts = [re.findall(rf"\b(?:{COUNTED})\[(.+?)\]", source.lower()) for source in samples.sources]
    return [
        np.mean([fact in output.lower() for fact in wanted]) if wanted else 1.0
        for wanted, output in zip(facts, samples.outputs, strict=True)
    ]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--part", choices=["valid", "test"], default="test", help="to score")
    runs = ("start", "targets", "prompts", "unheld")
    parser.add_argument("--runs", nargs="+", choices=runs, default=runs)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", tsg.InputWarning)
    sources, targets = viggo_data.read_pairs(arguments.data, "train")
    references = viggo_data.read_references(arguments.data, arguments.part)
    for run in arguments.runs:
        model = tsg.models.load(arguments.work / "viggo" / "tfseqgen.keras")
        if run != "start":
            temperature, weight = (1.0, 0.0) if run == "unheld" else (None, None)
            objective = tsg.objectives.Reinforce(some_facts, temperature=temperature, max_length=80)
            trainer = tsg.Trainer(model, [objective], likelihood_weight=weight, seed=0)
            trainer.compile()
            data = (sources, targets) if run == "targets" else (sources,)
            trainer.fit(*data, steps_per_epoch=arguments.steps, verbose=0)
        outputs = model.generate(list(references), max_length=100)
        reward = np.mean(some_facts(tsg.rewards.Samples(sources=list(references), outputs=outputs)))
        print(f"{run}: reward {reward:.3f}, {viggo_data.scores(outputs, references)}", flush=True)


if __name__ == "__main__":
    main()
