"""Tuning by a reward against as many more minutes of likelihood, from translation.py's model."""

import harness
import keras

import tfseqgen as tsg

RATES = (1e-3, 3e-3)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--rates", type=float, nargs="+", default=RATES, help="for likelihood")
    arguments = parser.parse_args()
    folder, work = arguments.data / "multi30k", arguments.work
    start = work / "multi30k-en-fr-word.keras"
    harness.tfseqgen(
        *("tune", start, "--reward", "bleu", "--minutes", arguments.minutes),
        *("--source", folder / "train.en", "--target", folder / "train.fr"),
        *("--valid-source", folder / "valid.en", "--valid-target", folder / "valid.fr"),
        *("--out", work / "tuned.keras"),
    )
    training, (sources, references) = (
        tsg.text.read_parallel(folder / f"{part}.en", folder / f"{part}.fr")
        for part in ("train", "test")
    )
    models = {"reward": tsg.models.load(work / "tuned.keras"), "start": tsg.models.load(start)}
    for rate in arguments.rates:
        keras.utils.set_random_seed(0)
        model = models[f"likelihood at {rate:g}"] = tsg.models.load(start)
        model.compile(learning_rate=rate)
        model.fit(*training, minutes=arguments.minutes)
    for sampler in (tsg.samplers.Greedy(), tsg.samplers.Beam(4)):
        outputs = {name: x.generate(sources, sampler=sampler) for name, x in models.items()}
        result = tsg.evaluation.compare_texts(outputs, references=references, tokenize="none")
        for name, scores in result.systems.items():
            print(f"{name}, {type(sampler).__name__}: test BLEU {scores['bleu']}")


if __name__ == "__main__":
    main()
