"""Images a second from two folders to a score, in float32, whole process against whole process."""

import json
import time

import cifar
import harness

# Batches of 4 are their quickest on a CPU, and 64 is torch-fidelity's default.
PEERS = (("torch-fidelity", 4), ("pytorch-fid", 4), ("torch-fidelity", 64))


def main() -> None:
    parser = harness.parser(__doc__, peers=True)
    parser.add_argument("--count", type=int, default=250, help="images in each folder")
    arguments = parser.parse_args()
    folders = cifar.folders(arguments.data, arguments.work, arguments.count)
    weights, images = arguments.work / "seeded-cifar.pth", 2 * arguments.count
    harness.peer(arguments.peers, "seeded_inception.py", weights, folders[0])

    ours = harness.tfseqgen(
        "images",
        *folders,
        "--extractor",
        2015,
        "--weights",
        weights,
        "--metrics",
        "fid",
        "is",
        "--json",
    )
    scores = {x: y["value"] for x, y in json.loads(ours.output)["systems"]["generated"].items()}
    print(
        f"tfseqgen: {images / ours.seconds:.2f} images a second, {ours.peak_megabytes} MB, {scores}"
    )
    for name, batch_size in PEERS:
        start = time.perf_counter()
        scores = harness.peer(
            arguments.peers, "image_scores.py", name, weights, *folders, batch_size
        )
        seconds = time.perf_counter() - start
        print(f"{name}, batches of {batch_size}: {images / seconds:.2f} images a second, {scores}")
        print(f"  tfseqgen is {seconds / ours.seconds:.2f} times as fast")


if __name__ == "__main__":
    main()
