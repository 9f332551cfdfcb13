"""`tfseqgen embed` against gensim's skip-gram on the same text, whole process against whole."""

import json

import harness
import numpy as np
import scipy.stats

import tfseqgen as tsg

SIMILARITY = {"MEN": "EN-MEN-TR-3k", "SimLex": "EN-SIMLEX-999", "WordSim": "EN-WS-353-ALL"}
GENSIM_EPOCHS, WINDOW = 5, 5


class Word2Vec:
    """gensim's vectors at unit length, with the substitution measures of Melamud et al. (2015)."""

    def __init__(self, path):
        with np.load(path) as stored:
            self.rows = {word: row for row, word in enumerate(stored["words"])}
            tables = stored["vectors"], stored["contexts"]
        self.vectors, self.contexts = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in tables)

    def spearman(self, pairs):
        pairs = [(self.rows.get(a.lower()), self.rows.get(b.lower()), x) for a, b, x in pairs]
        scored = [(self.vectors[a] @ self.vectors[b], x) for a, b, x in pairs if None not in (a, b)]
        return scipy.stats.spearmanr(scored).statistic

    def gap(self, items, measure):
        gaps = []
        for sentence, position, candidates, gold in items:
            rows = [self.rows.get(word) for word in sentence.split()]
            near = rows[max(position - WINDOW, 0) : position] + rows[position + 1 :][:WINDOW]
            contexts = self.contexts[[row for row in near if row is not None]]
            weight = {"no context": 0, "add": 1, "balanced add": 1 / max(len(contexts), 1)}[measure]
            query = weight * contexts.sum(axis=0)
            if rows[position] is not None:
                query += self.vectors[rows[position]]
            scores = {x: self.vectors[self.rows[x]] @ query for x in candidates if x in self.rows}
            ranking = sorted(sorted(candidates), key=lambda word: -scores.get(word, -np.inf))
            gaps.append(tsg.evaluation.generalized_average_precision(ranking, gold))
        return 100 * np.mean(gaps)


def corpus_files(data):
    return [data / "mono" / name for name in ("news.txt.gz", "wiki.txt.gz")]


def train_gensim(python, files, out, dimensions):
    script = harness.PEERS / "gensim_skip_gram.py"
    return harness.measure(python, script, GENSIM_EPOCHS, dimensions, out, *files)


def main() -> None:
    parser = harness.parser(__doc__ + " Further flags go to `tfseqgen embed`.", peers=True)
    parser.add_argument("--part", choices=["test", "trial"], default="test", help="to score")
    parser.add_argument("--alone", action="store_true", help="leave gensim out")
    arguments, flags = parser.parse_known_args()
    data, work = arguments.data, arguments.work
    files = corpus_files(data)
    items = tsg.datasets.substitutions(arguments.part, folder=data)
    read = tsg.evaluation.read_word_pairs
    ratings = {name: read(data / "wordsim" / f"{stem}.txt") for name, stem in SIMILARITY.items()}

    run = harness.tfseqgen("embed", *files, "--out", work / "words.keras", "--json", *flags)
    result = json.loads(run.output)
    print(f"tfseqgen: {run.seconds:.0f} s, {run.peak_megabytes} MB; {result}")
    model = tsg.models.load(work / "words.keras")
    print(tsg.evaluation.lexical_substitution(model, items))
    if arguments.part == "test":  # These have no part for choosing settings.
        for name, pairs in ratings.items():
            found = tsg.evaluation.word_similarity(model, pairs)
            print(f"{name}: {found['spearman']}, {found.settings}")
        for stem in ("baroni2012_direction", "baroni2012"):
            print(
                tsg.evaluation.lexical_entailment(model, read(data / "entailment" / f"{stem}.tsv"))
            )
    if arguments.alone:
        return

    theirs = train_gensim(arguments.peers, files, work / "gensim.npz", model.latent_dim)
    peer = Word2Vec(work / "gensim.npz")
    print(f"gensim: {theirs.seconds:.0f} s, {theirs.peak_megabytes} MB")
    print(*(f"GAP, {x}: {peer.gap(items, x):.1f}" for x in ("no context", "add", "balanced add")))
    print(*(f"{name}: {peer.spearman(pairs):.3f}" for name, pairs in ratings.items()))
    ours = result["corpus_words"] * result["epochs"] / run.seconds
    gensims = result["corpus_words"] * GENSIM_EPOCHS / theirs.seconds
    print(f"words a second: {ours:.0f} against {gensims:.0f}; ratio {ours / gensims:.2f}")


if __name__ == "__main__":
    main()
