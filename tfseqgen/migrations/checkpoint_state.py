"""The state in a checkpoint of format 1 or 2, under today's paths and in today's order."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from tfseqgen.migrations.layouts import in_order, old_path, old_variable_order

Variables = Mapping[str, keras.Variable]  # By today's path.


def upgrade_snapshot(snapshot: dict[str, Any], run: Any, variables: Variables) -> dict[str, Any]:
    """Return an older snapshot as format 3 would hold it for this run."""
    built = functools.partial(_built_its_backbone, snapshot=snapshot, variables=variables)
    order = old_variable_order(run.model, built)
    callbacks = _reordered(snapshot["callbacks"], run.model, order)
    for state in callbacks.values():
        if isinstance(state, dict) and state.keys() == {"best", "best_epoch", "weights"}:
            state["best_logs"] = _logs_of_epoch(snapshot["history"], state["best_epoch"], run)
            if state["best_epoch"] == 0:  # `unpaired` scores its start, which is in no history.
                state["best_logs"] = {"score": state["best"]}
        elif isinstance(state, dict) and state.keys() == {"raised", "steps", "windows"}:  # Alarms.
            state |= {"went_back_to": None, "healthy_step": 0, "healthy": []}
    return {
        **snapshot,
        "variables": variables_by_todays_path(snapshot, run.model, variables),
        "frozen": _renamed(snapshot.get("frozen", {}), run.model, variables),
        "callbacks": callbacks,
        "steps_per_epoch": snapshot.get("identity", {}).get("the limits", run.limits)[0],
    }


def variables_by_todays_path(
    snapshot: dict[str, Any], model: keras.Model, variables: Variables
) -> dict[str, np.ndarray]:
    """Return the stored value of each of today's variables that has one."""
    stored = snapshot["variables"]
    if snapshot["format_version"] == 2:
        return _renamed(stored, model, variables)
    paths = {id(variable): path for path, variable in variables.items()}
    listed = _format_1_order(model, variables)
    for added in _logs_of_new_defaults(model):
        if len(listed) > len(stored):
            added_ids = {id(variable) for log in added for variable in log.variables}
            listed = [variable for variable in listed if id(variable) not in added_ids]
    if len(listed) != len(stored):
        return {}
    return {paths[id(variable)]: value for variable, value in zip(listed, stored, strict=True)}


def _built_its_backbone(model: Any, snapshot: dict[str, Any], variables: Variables) -> bool:
    """Return whether a generator or a scorer held its backbone's layers itself."""
    if snapshot["format_version"] == 1:
        return True
    stored = snapshot["variables"].keys() | snapshot["frozen"].keys()
    first_weight = model.backbone.weights[0]
    path = next(path for path, variable in variables.items() if variable is first_weight)
    return "backbone/" not in (old_path(path, stored.__contains__) or "")


def _renamed(stored: Mapping[str, Any], model: keras.Model, variables: Variables) -> dict[str, Any]:
    paths = {path: old_path(path, stored.__contains__) for path in variables}
    return {path: stored[old] for path, old in paths.items() if old is not None}


def _logs_of_new_defaults(model: keras.Model) -> list[list[keras.metrics.Metric]]:
    """Return the logs that a trainer may have and an old run lacked, for each new default."""
    objectives = getattr(model, "objectives", [])
    likelihood = [objectives[-1].nll] if getattr(model, "likelihood_weight", None) else []
    kl_weights = [
        objective.mean_kl_weight
        for objective in objectives
        if getattr(objective, "kl_target", None) and objective.reward_models
    ]
    return [likelihood, kl_weights]


def _format_1_order(model: keras.Model, variables: Variables) -> list[keras.Variable]:
    """Return a model's or a trainer's variables, then its optimizer's, then its metrics'."""
    objectives = getattr(model, "objectives", [])
    listed = _trainer_order(model) if objectives else old_variable_order(model)
    ranks = {id(variable): rank for rank, variable in enumerate(listed)}
    weight_ranks = {path: ranks[id(x)] for path, x in variables.items() if id(x) in ranks}
    slot_ranks = {id(x): _rank_of_owner(path, weight_ranks) for path, x in variables.items()}

    listed += [*_optimizer_order(model.optimizer, slot_ranks), *model.metrics_variables]
    for objective in objectives:
        if hasattr(objective, "optimizer"):
            listed += _optimizer_order(objective.optimizer, slot_ranks)
    return listed


def _trainer_order(trainer: keras.Model) -> list[keras.Variable]:
    # Each objective that needed a reference had one of its own.
    repeated = set(map(id, trainer.reference.variables)) if trainer.reference else set()
    listed, seen = [trainer.skipped_steps, trainer.steps], set()
    objectives = trainer.objectives[:-1] if trainer.likelihood_weight else trainer.objectives
    for layer in (trainer.model, *objectives):
        listed += [variable for variable in old_variable_order(layer) if id(variable) not in seen]
        seen |= set(map(id, layer.variables)) - repeated
    return listed


def _rank_of_owner(path: str, weight_ranks: Mapping[str, int]) -> int | None:
    """Return the old place of the weight that an optimizer's slot is named after."""
    parts = path.split("/")
    endings = ("/".join(parts[start:]) for start in range(1, len(parts)))
    return next((weight_ranks[ending] for ending in endings if ending in weight_ranks), None)


def _optimizer_order(
    optimizer: keras.optimizers.Optimizer, slot_ranks: Mapping[int, int | None]
) -> list[keras.Variable]:
    """Return an optimizer's variables in the old order. It makes slots in passes over weights."""
    today = [slot_ranks[id(variable)] for variable in optimizer.variables]
    places = {rank: place for place, rank in enumerate(dict.fromkeys(today))}
    keys, passes, previous = [], 0, 0
    for rank in today:
        passes += rank is None or places[rank] < previous
        previous = places[rank]
        keys.append((passes, -1 if rank is None else rank))
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return [optimizer.variables[index] for index in order]


def _reordered(state: Any, model: keras.Model, old_order: Sequence[keras.Variable]) -> Any:
    """Return callbacks' state, with any copy of the model's weights in today's order."""
    if isinstance(state, dict):
        return {name: _reordered(value, model, old_order) for name, value in state.items()}
    if not isinstance(state, list) or not state:
        return state
    if not all(isinstance(value, np.ndarray) for value in state):
        return [_reordered(value, model, old_order) for value in state]
    for weights in (model.trainable_weights, model.weights):
        old = in_order(weights, old_order)
        if [tuple(weight.shape) for weight in old] == [value.shape for value in state]:
            values = dict(zip(map(id, old), state, strict=True))
            return [values[id(weight)] for weight in weights]
    return state


def _logs_of_epoch(history: dict[str, Any], epoch: int | None, run: Any) -> dict[str, float]:
    """Return the logs of a `KeepBest`'s epoch. It kept one value, of a log that it did not name."""
    every = [index + 1 for index in history["epoch"]]
    validated = [number for number in every if run.validates_after(number)]
    logs = {}
    for name, values in history["logs"].items():
        by_epoch = dict(
            zip(every if len(values) == len(every) else validated, values, strict=False)
        )
        if epoch in by_epoch:
            logs[name] = by_epoch[epoch]
    return logs
