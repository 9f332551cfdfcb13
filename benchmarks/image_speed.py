"""Images a second from two folders to a score, in float32, whole process against whole process."""

import json
import time

import cifar
import harness


def main() -> None:
    parser = harness.parser(__doc__, peers=True)
    parser.add_argument("--count", type=int, default=300, help="images in each folder")
    parser.add_argument("--peer-batch-size", type=int, default=4, help="their quickest on a CPU")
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
    for name in ("torch-fidelity", "pytorch-fid"):
        start = time.perf_counter()
        scores = harness.peer(
            arguments.peers, "image_scores.py", name, weights, *folders, arguments.peer_batch_size
        )
        seconds = time.perf_counter() - start
        print(f"{name}: {images / seconds:.2f} images a second, {scores}")
        print(f"  tfseqgen is {seconds / ours.seconds:.2f} times as fast")


if __name__ == "__main__":
    main()
