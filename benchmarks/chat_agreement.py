"""Whether each way into SmolLM2-135M-Instruct reads a conversation as Transformers does.

The conversations are made of Tatoeba's sentences, and have no system prompt of their own: the
model remembers one, and Transformers reads the template of its export.
"""

import json
import runpy

import harness
import numpy as np

import tfseqgen as tsg
from tfseqgen.data.texts import as_texts

MODEL = "hf://HuggingFaceTB/SmolLM2-135M-Instruct"
COUNT = 200

arguments = harness.parser(__doc__, peers=True).parse_args()
work = arguments.work / "chat_agreement"
work.mkdir(parents=True, exist_ok=True)
sides = [tsg.text.read_lines(arguments.data / f"tatoeba/test.{x}") for x in ("en", "fr")]
texts = iter(text for pair in zip(*sides, strict=True) for text in pair)
conversations = [
    [{"role": role, "content": next(texts)} for role in ["user", "assistant"] * (1 + row % 4)]
    for row in range(COUNT)
]
(work / "conversations.json").write_text(json.dumps(conversations))
prompts, replies = [x[:-1] for x in conversations], [x[-1]["content"] for x in conversations]

model = tsg.models.from_pretrained(MODEL)
model.system_prompt = 'Translate into "French".\nAdd nothing.'
for name in ("transformers", "ctranslate2"):
    model.export(work / name, format=name)
peer = harness.peer(
    arguments.peers, "chat_ids.py", work / "transformers", work / "conversations.json"
)
wholes = [ids[:-1] for ids in peer["wholes"]]  # Less the line break after the last end token.


def read(reader, examples, *names):
    """Return the checkpoint's ids of each row of these columns, end to end."""
    columns = reader.encode_examples(reader.read_examples(*examples))
    rows = ([columns[x].padded(np.array([row]))[0] for x in names] for row in range(COUNT))
    return [model.source_tokenizer.id_map.theirs(np.concatenate(x)).tolist() for x in rows]


choices = [tsg.ratings.Choice(x, y, "Non.") for x, y in zip(prompts, replies, strict=True)]
dpo = tsg.Trainer(model, [tsg.objectives.DirectPreference()])
rollout = tsg.Trainer(model, [tsg.objectives.Reinforce(tsg.rewards.Length(5), kl_weight=0)])
reward_model = tsg.models.RewardModel.from_generator(model)
generated = model.preprocessor.source_rows(as_texts(prompts))[0]
runner = runpy.run_path(work / "ctranslate2/run_model.py")["Model"](work / "ctranslate2")
exported = [runner._pretrained_input(runner._checked(x, 1)).tokens for x in prompts]
ways = {
    "train": (read(model, [conversations], "source", "target"), wholes),
    "DPO": (read(dpo, [choices], "source", "target"), wholes),
    "a reward model": (read(reward_model, [choices], "source", "target"), wholes),
    "a rollout": (read(rollout, [prompts], "source"), peer["prompts"]),
    "generate": ([model.backbone.id_map.theirs(x).tolist() for x in generated], peer["prompts"]),
    "CTranslate2": (
        [[*map(runner.source.pieces.token_to_id, x)] for x in exported],
        peer["prompts"],
    ),
}
for name, (ours, theirs) in ways.items():
    print(f"{name}: {sum(map(list.__eq__, ours, theirs))} of {COUNT} equal")
