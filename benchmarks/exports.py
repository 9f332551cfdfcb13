"""SmolLM2 after LoRA, beside llama.cpp: its GGUF's tokens and replies, speed, and the first answer.

It needs `llama-server` on the PATH.
"""

import concurrent.futures
import functools
import statistics
import sys
import time
import warnings

import harness
from pretrained_agreement import raw_lines

import tfseqgen as tsg
from tfseqgen.export.gguf.llama_server import llama_server

MODEL = "hf://HuggingFaceTB/SmolLM2-135M-Instruct"
REPLY_TOKENS = 64
RUNS = 3


def tuned(arguments):
    path = arguments.work / "model.keras"
    if not path.exists():
        folder = arguments.data / "tatoeba"
        sources, targets = tsg.text.read_parallel(folder / "valid.en", folder / "valid.fr")
        model = tsg.models.from_pretrained(MODEL, lora_rank=8)
        model.system_prompt = "Translate into French."
        model.compile()
        model.fit(sources[:300], targets[:300], epochs=1, verbose=0)
        model.save(path)
    return tsg.models.load(path)


def chat(ask, prompt, **settings):
    messages = [{"role": "user", "content": prompt}]
    return ask("/v1/chat/completions", messages=messages, max_tokens=REPLY_TOKENS, **settings)


def agreement(model, arguments, prompts) -> None:
    lines, expected = raw_lines(arguments.data), model.generate(prompts, max_length=REPLY_TOKENS)

    def report(name, replies):
        print(
            f"  {name}: {sum(map(str.__eq__, replies, expected))} of {len(prompts)} replies equal"
        )
        print("   ", [x for x in zip(replies, expected, strict=True) if x[0] != x[1]][:6])

    for kind in ("float16", "int8"):
        print(model.export(arguments.work / kind, format="gguf", quantization=kind))
        with llama_server(arguments.work / kind / "model.gguf", "--parallel", "1") as ask:
            ids = [ask("/tokenize", content=line)["tokens"] for line in lines]
            pairs = zip(lines, ids, model.source_tokenizer.checkpoint_ids(lines), strict=True)
            differing = [line for line, theirs, ours in pairs if theirs != ours]
            print(f"  ids differ on {len(differing)} of {len(lines)} lines {differing[:3] or ''}")
            report(
                f"GGUF, {kind}", [chat(ask, x)["choices"][0]["message"]["content"] for x in prompts]
            )
    print(model.export(arguments.work / "ctranslate2", format="ctranslate2", quantization="int8"))
    exported = tsg.models.ExportedGenerator(arguments.work / "ctranslate2")
    report("CTranslate2, int8", exported.generate(prompts, max_length=REPLY_TOKENS))


def seconds_of(work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def speed(arguments, prompts) -> None:
    """Each writes 64 tokens for every prompt, and the time includes reading the prompts."""
    exported = tsg.models.ExportedGenerator(arguments.work / "ctranslate2")
    lengths = {"min_length": REPLY_TOKENS, "max_length": REPLY_TOKENS}
    for batch, count in ((1, 4), (32, 32)):
        flags = ["--parallel", str(batch), "--ctx-size", str(256 * batch), "--threads", "2"]
        with (
            llama_server(arguments.work / "int8" / "model.gguf", *flags) as ask,
            concurrent.futures.ThreadPoolExecutor(batch) as clients,
        ):
            ours, theirs = [], []
            for run in range(RUNS):
                some = prompts[run * count :][:count]
                groups = [some[start : start + batch] for start in range(0, count, batch)]
                ours.append(seconds_of(lambda: [exported.generate(x, **lengths) for x in groups]))  # noqa: B023
                one = functools.partial(chat, ask, ignore_eos=True)
                theirs.append(seconds_of(lambda: list(clients.map(one, some))))  # noqa: B023
        rates = [count * REPLY_TOKENS / statistics.median(x) for x in (ours, theirs)]
        print(f"A batch of {batch}: {rates[0]:.0f} tokens a second, and llama.cpp {rates[1]:.0f}")


def first_answers(arguments, prompt) -> None:
    (path := arguments.work / "one.txt").write_text(f"{prompt}\n", encoding="utf-8")
    commands = {"importing TensorFlow": [sys.executable, "-c", "import tensorflow"]}
    for name in ("model.keras", "ctranslate2"):
        generate = ["-m", "tfseqgen", "generate", arguments.work / name, "--input", path]
        commands[f"the first answer from {name}"] = [sys.executable, *generate]
    for name, command in commands.items():
        seconds = statistics.median(harness.measure(*command).seconds for _ in range(RUNS))
        print(f"{name}: {seconds:.1f} s")


def main() -> None:
    parser = harness.parser(__doc__)
    parts = ["agreement", "speed", "start"]
    parser.add_argument(
        "--parts", nargs="+", choices=parts, default=parts, help="the first exports"
    )
    arguments = parser.parse_args()
    arguments.work /= "exports"
    arguments.work.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", tsg.InputWarning)
    prompts = tsg.text.read_lines(arguments.data / "tatoeba" / "test.en")[:100]
    if "agreement" in arguments.parts:
        agreement(tuned(arguments), arguments, prompts)
    if "speed" in arguments.parts:
        speed(arguments, prompts)
    if "start" in arguments.parts:
        first_answers(arguments, prompts[0])


if __name__ == "__main__":
    main()
