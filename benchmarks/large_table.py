"""Peak memory of `train` on a CSV file, and on the same rows as lines, at two sizes."""

import csv
import gzip
import itertools

import harness


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    work = arguments.work
    work.mkdir(parents=True, exist_ok=True)
    en, fr, table = (work / f"large.{suffix}" for suffix in ("en", "fr", "csv"))
    sides = [arguments.data / "tatoeba" / f"all.{side}.gz" for side in ("en", "fr")]
    pairs = list(
        zip(
            *(gzip.decompress(x.read_bytes()).decode().split("\n")[:-1] for x in sides), strict=True
        )
    )
    for count in (100_000, 1_000_000):
        with table.open("w", encoding="utf-8", newline="") as stream:
            rows = itertools.islice(itertools.cycle(pairs), count)
            csv.writer(stream).writerows(itertools.chain([("source", "target")], rows))
        for side, path in enumerate((en, fr)):
            with path.open("w", encoding="utf-8") as stream:
                rows = itertools.islice(itertools.cycle(pairs), count)
                stream.writelines(f"{row[side]}\n" for row in rows)
        for name, flags in (
            ("table", ["--data", table]),
            ("lines", ["--source", en, "--target", fr]),
        ):
            run = harness.tfseqgen("train", *flags, "--minutes", 0.2, "--out", work / "large.keras")
            print(
                f"{count} rows as {name}: {run.seconds:.0f} s, {run.peak_megabytes} MB", flush=True
            )


if __name__ == "__main__":
    main()
