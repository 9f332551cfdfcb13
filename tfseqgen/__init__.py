"""Train text generators on your own data, and find out whether they are any good."""

from tfseqgen import runtime  # noqa: F401  # isort: skip  (before TensorFlow)
from tfseqgen import (
    alignment,
    callbacks,
    datasets,
    evaluation,
    images,
    layers,
    losses,
    metrics,
    models,
    objectives,
    optimizers,
    plots,
    ratings,
    recipes,
    rewards,
    samplers,
    text,
)
from tfseqgen.errors import InputError, InputWarning, StopTraining
from tfseqgen.training import Trainer

__version__ = "0.1.0"

__all__ = [
    "InputError",
    "InputWarning",
    "StopTraining",
    "Trainer",
    "alignment",
    "callbacks",
    "datasets",
    "evaluation",
    "images",
    "layers",
    "losses",
    "metrics",
    "models",
    "objectives",
    "optimizers",
    "plots",
    "ratings",
    "recipes",
    "rewards",
    "samplers",
    "text",
]
