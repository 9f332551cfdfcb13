"""Self-BLEU against NLTK, and Texygen's table from its published samples of COCO captions."""

import timeit

import harness

from tfseqgen.metrics import pooled_bleu, self_bleu

NLTK_LINES = 500  # Its time grows with the square of the lines.


def main() -> None:
    arguments = harness.parser(__doc__, peers=True).parse_args()
    folder = arguments.data / "coco"
    paths = {name: folder / "published" / f"{name}.txt" for name in ("mle", "seqgan", "leakgan")}
    samples = {
        name: harness.peer(arguments.peers, "nltk_bleu.py", "tokenize", paths[name])
        for name in paths
    }
    real = harness.peer(arguments.peers, "nltk_bleu.py", "tokenize", folder / "test.txt")

    some, every = samples["mle"][:NLTK_LINES], samples["mle"]
    theirs = harness.peer(arguments.peers, "nltk_bleu.py", "self-bleu", paths["mle"], len(some))
    seconds = min(timeit.repeat(lambda: self_bleu(some), number=1, repeat=3))
    print(f"{len(some)} lines: {self_bleu(some):.12f} in {seconds:.4f} s")
    print(f"NLTK: {theirs['value']:.12f} in {theirs['seconds']:.1f} s")
    print(f"tfseqgen is {theirs['seconds'] / seconds:.0f} times as fast")
    print(f"{len(every)} lines: {timeit.timeit(lambda: self_bleu(every), number=1):.2f} s")

    for name, texts in samples.items():
        quality = "/".join(f"{pooled_bleu(texts, real, order=n):.3f}" for n in range(2, 6))
        sameness = "/".join(f"{self_bleu(texts, order=n):.3f}" for n in range(2, 6))
        print(f"{name}: BLEU-2 to 5 {quality}, Self-BLEU-2 to 5 {sameness}")


if __name__ == "__main__":
    main()
