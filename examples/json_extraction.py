"""Train a model that turns a text into JSON, hold it to a schema, and score its fields."""

import argparse
import json
import re

import tfseqgen as tsg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--minutes", type=float, default=1)
parser.add_argument("--out", default="outputs/extractor.keras")
parser.add_argument("--real", action="store_true", help="fetch and use ViGGO (default: orders)")
arguments = parser.parse_args()

GAME_FIELDS = ("name", "release_year", "developer", "genres", "platforms")


def games(part: str) -> tuple[list[str], list[dict[str, str]]]:
    """Return ViGGO's texts about video games, and some of the facts that each one states."""
    path = tsg.datasets.viggo_csv(part)
    facts = [re.findall(r"(\w+)\[([^\]]+)\]", row) for row in tsg.text.read_column(path, "mr")]
    fields = [{key: value for key, value in row if key in GAME_FIELDS} for row in facts]
    return tsg.text.read_column(path, "ref"), fields


if arguments.real:
    training, (texts, answers) = games("train"), games("test")
    schema = {"type": "object", "properties": {key: {"type": "string"} for key in GAME_FIELDS}}
else:
    training, (texts, answers) = tsg.datasets.orders(3000), tsg.datasets.orders(300, seed=1)
    schema = tsg.datasets.ORDER_SCHEMA

result = tsg.recipes.train(*training, schema=schema, minutes=arguments.minutes, out=arguments.out)
outputs = result.model.generate(texts)  # The model has kept its schema.
references = [json.dumps(answer) for answer in answers]
print(tsg.evaluation.compare_texts(outputs, references=references, schema=schema))
print(*map("{}\n  -> {}".format, texts[:3], outputs), sep="\n")
