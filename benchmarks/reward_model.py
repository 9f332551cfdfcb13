"""A reward model, fitted to translators' ratings of Romanian-English machine translations."""

import csv
import time
from pathlib import Path

import harness
import keras
import scipy.stats

import tfseqgen as tsg

ENCODER = "hf://sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def read_rows(data: Path, part: str) -> list[dict[str, str]]:
    with (data / "mlqe" / f"{part}.tsv").open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))


def as_ratings(rows: list[dict[str, str]]) -> list[tsg.ratings.Scored]:
    return [tsg.ratings.Scored(x["original"], x["translation"], float(x["z_mean"])) for x in rows]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--minutes", type=float, default=11, help="after the probe")
    parser.add_argument("--encoder", default=ENCODER)
    parser.add_argument("--lora", type=int, metavar="RANK")
    arguments = parser.parse_args()
    rows = {part: read_rows(arguments.data, part) for part in ("train", "valid", "test")}
    keras.utils.set_random_seed(0)
    model = tsg.models.RewardModel.from_pretrained(arguments.encoder, lora_rank=arguments.lora)
    model.compile()
    ratings, held_out = as_ratings(rows["train"]), as_ratings(rows["valid"])
    start = time.time()
    model.fit(ratings, validation_data=held_out, minutes=arguments.minutes)
    print(f"{model.optimizer.iterations.numpy()} steps, {time.time() - start:.0f} s in all")
    print(f"agreement {model.held_out_agreement}")
    for part in ("valid", "test"):
        columns = {name: [row[name] for row in rows[part]] for name in rows[part][0]}
        predictions = {
            "the reward model": model.score(columns["original"], columns["translation"]),
            "the translator's log-probability": [*map(float, columns["model_scores"])],
        }
        for name, scores in predictions.items():
            found = scipy.stats.pearsonr(scores, [*map(float, columns["z_mean"])])
            low, high = found.confidence_interval()
            print(f"{part}, {name}: r = {found.statistic:.3f} [{low:.3f}, {high:.3f}]")


if __name__ == "__main__":
    main()
