"""Two unrelated words are joined into one, and its uses must be told apart, for 50 such pairs.

Our posteriors are clustered beside the means of gensim's vectors of the words around each use.
"""

import collections
import gzip
from pathlib import Path

import gains
import harness
import numpy as np
import scipy.cluster.vq
from word_embeddings import Word2Vec, corpus_files, train_gensim

import tfseqgen as tsg

PAIRS = 50  # For each part.
RANKS = slice(300, 6000)  # By count. The two words of a pair are next to each other among these.


def join_words(files: list[Path], out: Path) -> tuple[dict[str, list[str]], dict[str, list]]:
    """Write the corpus with words joined. Return those of each part, and the uses of each.

    A use is a line, a position and which of the two words stood there.
    """
    lines = [line for path in files for line in tsg.text.read_lines(path)]
    counts = collections.Counter(word for line in lines for word in line.split())
    words = [word for word, _ in counts.most_common()[RANKS] if word.isalpha()]
    starts = 2 * np.random.default_rng(0).permutation(len(words) // 2)[: 2 * PAIRS]
    names = [f"joined{number}" for number in range(2 * PAIRS)]
    joined = {
        words[x + side]: (name, side)
        for name, x in zip(names, starts, strict=True)
        for side in (0, 1)
    }
    uses = collections.defaultdict(list)
    with gzip.open(out, "wt", compresslevel=1, encoding="utf-8") as file:
        for line in lines:
            found = [(place, *joined[x]) for place, x in enumerate(line.split()) if x in joined]
            if found:
                line = " ".join(joined[x][0] if x in joined else x for x in line.split())
            for place, name, side in found:
                uses[name].append((line, place, side))
            file.write(f"{line}\n")
    return {"trial": names[:PAIRS], "test": names[PAIRS:]}, uses


def accuracy(clusters, sides) -> float:
    """The share of uses that two clusters get right, whichever way round is the better."""
    right = np.mean(np.asarray(clusters) == sides)
    return max(right, 1 - right)


def by_mean_context(peer: Word2Vec, table: np.ndarray, uses: list, radius: int) -> np.ndarray:
    """k-means, the best of ten starts, on each use's mean context vector at unit length."""
    means = np.zeros((len(uses), table.shape[1]), np.float32)
    for mean, (line, place, _) in zip(means, uses, strict=True):
        words = line.split()
        near = words[max(place - radius, 0) : place] + words[place + 1 :][:radius]
        mean += table[[peer.rows[x] for x in near if x in peer.rows]].sum(axis=0)
    means /= np.linalg.norm(means, axis=1, keepdims=True) + 1e-9
    centres, _ = scipy.cluster.vq.kmeans(means, 2, iter=10, seed=0)
    return scipy.cluster.vq.vq(means, centres)[0]


def main() -> None:
    parser = harness.parser(__doc__, peers=True)
    parser.add_argument("--part", choices=["test", "trial"], default="test", help="to score")
    parser.add_argument("--trained", action="store_true", help="use the last run's models")
    arguments = parser.parse_args()
    corpus, ours, theirs = (arguments.work / f"joined.{x}" for x in ("txt.gz", "keras", "npz"))
    parts, uses = join_words(corpus_files(arguments.data), corpus)
    if not arguments.trained:
        harness.tfseqgen("embed", corpus, "--out", ours)
    model = tsg.models.load(ours)
    if not arguments.trained:
        train_gensim(arguments.peers, [corpus], theirs, model.latent_dim)
    peer = Word2Vec(theirs)
    scores = collections.defaultdict(list)
    for name in parts[arguments.part]:
        lines, places, sides = zip(*uses[name], strict=True)
        senses = model.senses(name, list(dict.fromkeys(lines)), count=2)
        scores["tfseqgen"].append(accuracy(senses.assign(lines, places), sides))
        scores["always the commoner word"].append(accuracy(0, np.array(sides)))
        for kind, table in (("word", peer.vectors), ("context", peer.contexts)):
            for radius in (5, 10, 20):
                clusters = by_mean_context(peer, table, uses[name], radius)
                system = f"gensim's {kind} vectors within {radius} words"
                scores[system].append(accuracy(clusters, sides))
    our_scores = scores.pop("tfseqgen")
    for system, values in scores.items():
        print(f"Against {system}:", gains.gain(our_scores, values))


if __name__ == "__main__":
    main()
