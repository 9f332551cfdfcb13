"""The ratings that `tune` learns from, and the texts that they stand in for."""

import warnings
from typing import Any

from tfseqgen.data.ratings import Choice, Rating, Scored, as_ratings, check_informative, prompts_of
from tfseqgen.errors import InputError, InputWarning, SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.ratings.reading import read_ratings
from tfseqgen.recipes.given_texts import GivenTexts
from tfseqgen.recipes.tuning.settings import TuneSettings
from tfseqgen.storage import is_keras_file, is_path


def read_feedback(settings: TuneSettings, model: Generator) -> list[Rating]:
    """Return the run's ratings, if it has any. For DPO they are the pairs and the edits alone."""
    if not settings.given("ratings"):
        return []
    ratings = _read(settings.ratings)
    name = settings.ratings if is_path(settings.ratings) else "the list of ratings"
    needs_prompts = model.is_conditional and not model.continues_texts
    if needs_prompts and not any(prompt.strip() for prompt in prompts_of(ratings)):
        raise InputError(f"{name}: no rating has a prompt; name that column or field prompt")
    if not settings.dpo:
        return ratings
    choices: list[Rating] = [rating for rating in ratings if isinstance(rating, Choice)]
    if not choices:
        raise SettingError(f"{name}: holds scores, and `dpo` needs preference pairs or edits")
    if scores := len(ratings) - len(choices):
        message = f"{name}: DPO learns from pairs and edits ({len(choices)}), not scores ({scores})"
        warnings.warn(message, InputWarning, stacklevel=2)
    return choices


def texts_of(ratings: list[Rating], model: Generator) -> GivenTexts:
    """Return the rated prompts, each once, or the better replies if there are no prompts."""
    prompts = [prompt for prompt in dict.fromkeys(prompts_of(ratings)) if prompt.strip()]
    if prompts and model.is_conditional:
        return GivenTexts(prompts, None)
    return GivenTexts(None, [x.completion if isinstance(x, Scored) else x.chosen for x in ratings])


def _read(source: Any) -> list[Rating]:
    if is_path(source):
        if is_keras_file(source):
            raise SettingError(f"{source}: a fitted reward model goes to `reward`, not `ratings`")
        return read_ratings(source)
    ratings = as_ratings(source)
    check_informative(ratings)
    return ratings
