"""Rewards for outputs in JSON, each from 0 to 1."""

from typing import Any

import keras

from tfseqgen.constraints.constraint import Constraint, validator_of
from tfseqgen.data.json_texts import NOT_JSON, parse_json_text
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Samples
from tfseqgen.rewards.overlap import ByReference
from tfseqgen.rewards.reward import ReadyReward
from tfseqgen.scoring.json_scores import f1_of, field_counts, is_json_exact


@keras.saving.register_keras_serializable(package="tfseqgen")
class JsonValid(ReadyReward):
    """1 for an output that is JSON and fits the schema, and else 0.

    Args:
        schema: as for `generate`. By default it is the model's own, if that has one.
    """

    def __init__(self, *, schema: Any = None) -> None:
        constraint = Constraint.of(schema)
        self.schema = constraint and constraint.schema

    def attach(self, model: Generator) -> None:
        self.schema = self.schema or model.preprocessor.schema

    def __call__(self, samples: Samples) -> list[float]:
        if (validator := validator_of(self.schema)) is None:
            return [float(parse_json_text(text) is not NOT_JSON) for text in samples.outputs]
        return [float(validator.is_valid(text)) for text in samples.outputs]


@keras.saving.register_keras_serializable(package="tfseqgen")
class JsonExact(ByReference):
    """1 for an output that spells its reference's JSON value, and else 0."""

    def _score(self, output: str, reference: str) -> float:
        return float(is_json_exact(output, reference))


@keras.saving.register_keras_serializable(package="tfseqgen")
class JsonF1(ByReference):
    """The F1 of an output's fields against its reference's. A field is a value and its path."""

    def _score(self, output: str, reference: str) -> float:
        return f1_of(field_counts(output, [reference]))
