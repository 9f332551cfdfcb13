"""BERTScore, MAUVE and ROUGE against their authors' packages, on COCO's captions and Gigaword."""

import json
import time
from pathlib import Path

import harness
import numpy as np

import tfseqgen as tsg

ENCODERS = {"FacebookAI/roberta-base": 10, "distilbert/distilbert-base-uncased": 5}
LANGUAGE_MODEL = "distilbert/distilgpt2"
COUNT = 500


def lines(path: Path) -> list[str]:
    return [" ".join(line.split()) for line in path.read_text(encoding="utf-8").splitlines()]


def main() -> None:
    arguments = harness.parser(__doc__, peers=True).parse_args()
    generator = np.random.default_rng(0)
    captions = generator.permutation(lines(arguments.data / "coco" / "test.txt")).tolist()
    real, others = captions[:COUNT], captions[COUNT : 2 * COUNT]
    shuffled = [" ".join(generator.permutation(text.split())) for text in others]
    systems = {"other captions": others, "half shuffled": others[::2] + shuffled[1::2]}
    articles, headlines = (
        lines(arguments.data / "summarization" / f"test.{kind}") for kind in ("src", "tgt")
    )
    summaries = [
        ("\n".join(articles[row : row + 2]), "\n".join(headlines[row : row + 2]))
        for row in range(COUNT)
    ]
    outputs, references = articles[:COUNT], headlines[:COUNT]
    job = {"outputs": outputs, "references": references, "summaries": summaries, "real": real}
    job |= {"systems": systems, "encoders": ENCODERS, "language_model": LANGUAGE_MODEL}
    arguments.work.mkdir(parents=True, exist_ok=True)
    (path := arguments.work / "texts.json").write_text(json.dumps(job), encoding="utf-8")
    theirs = harness.peer(arguments.peers, "text_scores.py", path)

    for name, expected in theirs["bertscore"].items():
        encoder = tsg.models.TextEncoder.from_pretrained(f"hf://{name}")
        start = time.perf_counter()
        scores = tsg.metrics.bert_score(outputs, references, encoder=encoder)
        seconds = time.perf_counter() - start
        lead = expected["seconds"] / seconds
        print(
            f"BERTScore by {name}: differs by at most {difference(scores, expected['scores'])}; "
            f"{COUNT / seconds:.0f} pairs a second, {lead:.2f} times as fast"
        )
    result = tsg.evaluation.compare_texts(
        systems, real=real, language_model=f"hf://{LANGUAGE_MODEL}"
    )
    for name, runs in theirs["mauve"].items():
        spread = f"{min(runs):.3f} to {max(runs):.3f}"
        print(f"MAUVE of {name}: {result.systems[name]['mauve']}; ten seeds of theirs: {spread}")
    for variant, expected in theirs["rouge"].items():
        ours = [tsg.metrics.rouge(*pair, variant=variant, stem=True) for pair in summaries]
        print(f"ROUGE-{variant}, stemmed: differs by at most {difference(ours, expected)}")


def difference(ours: object, theirs: object) -> str:
    return f"{np.max(np.abs(np.subtract(ours, theirs))):.1e}"


if __name__ == "__main__":
    main()
