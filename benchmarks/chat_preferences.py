"""DPO with default settings on SmolLM2-135M-Instruct, for simple preferences.

The prompts are DailyDialog's questions. Each pair is a sample of the model, in whole sentences, and
an edit of it by a rule. On held-out prompts, it counts the greedy replies that follow the
preference, those that a sentence encoder matches to their own prompt among ten, and refusals.
"""

import json
import random
import re
import warnings

import harness
import numpy as np

import tfseqgen as tsg

MODEL = "hf://HuggingFaceTB/SmolLM2-135M-Instruct"
ENCODER = "hf://sentence-transformers/all-MiniLM-L6-v2"
MAX_LENGTH = 96
FOLLOW_UPS = ["What do you think?", "Does that help?", "How about you?", "Shall I say more?"]
REFUSAL = re.compile(r"I'm sorry|I (don't|do not) have|I (can't|cannot)")
THANKS = ["Thanks for asking!", "Thank you for asking."]


def sentences(text):
    return re.findall(r"[^.!?\n]*[A-Za-z][^.!?\n]*[.!?]+", text) or [text]


def brief(reply, rng):
    return sentences(reply)[0].strip()


def ask_back(reply, rng):
    return f"{reply} {rng.choice(FOLLOW_UPS)}"


def thank(reply, rng):
    return f"{rng.choice(THANKS)} {reply}"


# Each has a rater's edit, and a test of whether a reply follows the preference.
PREFERENCES = {
    "brief": (brief, lambda reply: len(re.findall(r"[.!?](?:\s|$)|\n", reply)) <= 1),
    "ask_back": (ask_back, lambda reply: reply.rstrip().endswith("?")),
    "thank": (thank, lambda reply: reply.startswith("Thank")),
}


def questions(path, count):
    """Return open questions, with the case and spacing that people type."""
    lines = dict.fromkeys(tsg.text.read_lines(path))
    asked = [x for x in lines if re.fullmatch(r"(what|how|why|where) [a-z ']{20,70} \?", x)]
    random.Random(0).shuffle(asked)
    spaced = (re.sub(r" (\?|n't|'\w+)", r"\1", x.replace(" ' ", "'")) for x in asked[:count])
    return [re.sub(r"\bi\b", "I", x).capitalize().replace(" i ", " I ") for x in spaced]


def cached(path, make):
    if not path.exists():
        path.write_text(json.dumps(make()))
    return json.loads(path.read_text())


def on_topic(encoder, prompts, replies):
    """Return the share of replies that are nearer to their own prompt than to nine others."""
    ours, theirs = (encoder.embed(texts) for texts in (replies, prompts))
    cosines = (ours @ theirs.T) / np.linalg.norm(theirs, axis=1)
    rows = np.arange(len(prompts))
    among_ten = cosines[rows[:, None], (rows[:, None] + np.arange(10)) % len(rows)]
    return np.mean(among_ten.argmax(axis=1) == 0)


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--preferences", nargs="+", choices=PREFERENCES, default=[*PREFERENCES])
    parser.add_argument("--pairs", type=int, default=300)
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    parser.add_argument("--prompts", type=int, default=100, help="the number that are held out")
    arguments, flags = parser.parse_known_args()  # Any other flags go to `tune`.
    work = arguments.work
    work.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", tsg.InputWarning)

    def answers(name, prompts, max_length=MAX_LENGTH, **options):
        model = tsg.models.from_pretrained(name) if name == MODEL else tsg.models.load(name)
        return model.generate(prompts, max_length=max_length, **options)

    prompts = questions(arguments.data / "dialog/train.src", 300)
    held_out = questions(arguments.data / f"dialog/{arguments.split}.src", 1000)
    held_out = [x for x in held_out if x not in prompts][: arguments.prompts]
    sampler = tsg.samplers.Random(temperature=0.7, seed=0)
    samples = cached(work / "samples.json", lambda: answers(MODEL, prompts, 64, sampler=sampler))
    name = f"{arguments.split}-{len(held_out)}.json"
    before = cached(work / name, lambda: answers(MODEL, held_out))
    encoder = tsg.models.TextEncoder.from_pretrained(ENCODER)
    for name in arguments.preferences:
        (make, holds), rng = PREFERENCES[name], random.Random(0)
        whole = ["".join(sentences(sample)).strip() for sample in samples]
        pairs = zip(prompts[: arguments.pairs], whole, strict=False)
        rows = [(prompt, make(reply, rng), reply) for prompt, reply in pairs]
        lines = [json.dumps(vars(tsg.ratings.Choice(*row))) for row in rows]
        ratings, out = work / f"{name}.jsonl", work / f"{name}.keras"
        ratings.write_text("\n".join(lines))
        # The limit only spares the closing table's outputs, which are measured below instead.
        tune = ["tune", MODEL, "--ratings", ratings, "--dpo", "--out", out, "--max-length", 2]
        run = harness.tfseqgen(*tune, *flags)
        after = answers(out, held_out)
        (work / f"{name}-replies.json").write_text(json.dumps(after))
        print(f"\n{name}: {run.seconds:.0f} s\n{run.output}")
        for title, replies in (("before", before), ("after", after)):
            share, topic = np.mean([*map(holds, replies)]), on_topic(encoder, held_out, replies)
            refusals = np.mean([bool(REFUSAL.search(reply)) for reply in replies])
            print(f"{title}: {share:.0%} follow it, {topic:.0%} on topic, {refusals:.0%} refuse")
        for row in range(8):
            print(f"- {held_out[row]}\n  {before[row]!r}\n  {after[row]!r}", flush=True)


if __name__ == "__main__":
    main()
