"""Stand-in models, and studies of them."""

import contextlib
import json

from tfseqgen.ratings.questions import QuestionMaker
from tfseqgen.ratings.web.study import Study, as_rater

PROMPTS = [f"prompt {number}" for number in range(20)]
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": {}}}]
CALL = {"type": "function", "function": {"name": "weather", "arguments": {"city": "Oslo"}}}
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Is it raining?"},
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "content": "4 mm an hour"},
]
rater = as_rater


class Echo:
    """Answers with its word and the prompt, but gives one reply to every prompt in `equal`."""

    is_conditional = True

    def __init__(self, word, equal=("prompt 3",)):
        self.word, self.equal = word, equal

    def generate(self, prompts, sampler=None):
        return ["same" if text in self.equal else f"{self.word} {text}" for text in prompts]


def study_of(path, models=("good", "bad"), scale=None, prompts=PROMPTS, temperature=None):
    """Return a study to use in a `with`. A model may be given as the word of an `Echo`."""
    models = [Echo(model) if isinstance(model, str) else model for model in models]
    maker = QuestionMaker(models, prompts, scale is None, temperature, 0)
    names = [f"{getattr(model, 'word', 'model')}.keras" for model in models]
    study = Study(maker, names, path, scale)
    study.begin()
    return contextlib.closing(study)


def question_for(study, name):
    return study.state(rater(name), patience=None).get("question")


def number_for(study, name):
    return question_for(study, name)["number"]


def place_of(word, question):
    return [reply.startswith(word) for reply in question["replies"]].index(True)


def lines_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
