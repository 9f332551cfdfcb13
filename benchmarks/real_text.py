"""A translator on Tatoeba's sentences, altered as real inputs are, and in CTranslate2."""

import random
import re
import runpy
import warnings

import harness
import sacrebleu
import tensorflow as tf

import tfseqgen as tsg

NAMES = [
    "Abebe",
    "Brennan",
    "Dmitri",
    "Fatima",
    "Gustavo",
    "Henrik",
    "Ingrid",
    "Kwame",
    "Leilani",
    "Łukasz",
    "Marguerite",
    "McAllister",
    "Nguyen",
    "Okafor",
    "Oksana",
    "Priya",
    "Rajesh",
    "Siobhán",
    "Svetlana",
    "Thaddeus",
    "Yamamoto",
    "Zoltán",
]
NAME = r"\b(Tom|Mary)\b"
NUMBER = r"\b(\d+|two|three|four|five|six|seven|eight|nine|ten|twenty|thirty)\b"
DRAWS = 3


def kept(model, sources, pattern, draw):
    """Each match of the pattern in a sentence is replaced by one new span."""
    matching = [text for text in sources if re.search(pattern, text)] * DRAWS
    spans = [draw() for _ in matching]
    altered = [re.sub(pattern, x, text, count=1) for x, text in zip(spans, matching, strict=True)]
    outputs = model.generate(altered, sampler=tsg.samplers.Beam(4))
    share = sum(x in text for x, text in zip(spans, outputs, strict=True)) / len(spans)
    return f"{share:.1%} of {len(spans)}"


def first_words(model, table):
    """Put each word of MLQE's English side that the model does not know at a sentence's start."""
    rows = [line.split("\t")[1:3] for line in tsg.text.read_lines(table)[1:]]
    tokenizer = model.source_tokenizer
    known = {word.lower() for word in tokenizer.words}
    ordinary = {word for _, text in rows for word in re.findall(r"\b[a-z]{3,}\b", text)}
    # A name has its capital inside a sentence, and stands in the Romanian source too.
    inner = [(x, source) for source, text in rows for x in re.findall(r" ([A-Z][a-z]{2,})\b", text)]
    names = {word.lower() for word, source in inner if word in source} - ordinary
    for kind, words in {"names": names - known, "ordinary words": ordinary - known}.items():
        texts = [f"{word.capitalize()} is here." for word in sorted(words)]
        masked = tokenizer.mask_sources(tf.constant(texts)).numpy()
        passed = sum(x.decode() != text for x, text in zip(masked, texts, strict=True))
        print(f"unknown first {kind} taken for names: {passed / len(texts):.1%} of {len(texts)}")


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--model", default="builtin://translator")
    parser.add_argument("--part", default="test", choices=["valid", "test"])
    arguments = parser.parse_args()
    model, beam = tsg.models.load(arguments.model), tsg.samplers.Beam(4)
    files = (arguments.data / "tatoeba" / f"{arguments.part}.{side}" for side in ("en", "fr"))
    sources, targets = tsg.text.read_parallel(*files)
    warnings.simplefilter("ignore", tsg.InputWarning)

    def report(name, outputs, references=targets):
        bleu = sacrebleu.corpus_bleu(outputs, [references]).score
        chrf = sacrebleu.corpus_chrf(outputs, [references]).score
        print(f"{name}: BLEU {bleu:.2f}, chrF {chrf:.1f}")

    def in_twos(texts):
        return [f"{first} {second}" for first, second in zip(texts[::2], texts[1::2], strict=True)]

    report("greedy", greedy := model.generate(sources))
    report("beam 4", outputs := model.generate(sources, sampler=beam))
    report("in capitals", model.generate([text.upper() for text in sources], sampler=beam))
    report("two sentences, one at a time", in_twos(outputs), in_twos(targets))
    for sentences in (False, True):
        outputs = model.generate(in_twos(sources), sampler=beam, sentences=sentences)
        report(f"two sentences a line, {sentences=}", outputs, in_twos(targets))

    chance = random.Random(0)
    print("names kept:", kept(model, sources, NAME, lambda: chance.choice(NAMES)))
    print("numbers kept:", kept(model, sources, NUMBER, lambda: str(chance.randrange(11, 10_000))))
    print("placeholders kept:", kept(model, sources, NAME, lambda: "{name}"))
    url = "https://example.org/a/{:x}?b=1".format
    print(
        "URLs kept:",
        kept(model, sources, r"\b(it|this)\b(?!')", lambda: url(chance.getrandbits(64))),
    )
    first_words(model, arguments.data / "mlqe" / f"{arguments.part}.tsv")

    for quantization in ("float32", "int8"):
        folder = arguments.work / f"ctranslate2-{quantization}"
        model.export(folder, format="ctranslate2", quantization=quantization)
        outputs = runpy.run_path(folder / "run_model.py")["Model"](folder).generate(sources)
        equal = sum(ours == theirs for ours, theirs in zip(greedy, outputs, strict=True))
        size = (folder / "model.bin").stat().st_size / 1e6
        report(f"CTranslate2, {quantization}, {size:.1f} MB, {equal} greedy outputs equal", outputs)


if __name__ == "__main__":
    main()
