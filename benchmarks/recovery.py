"""Kill a command at random moments and start it again, until it finishes.

After each kill every file must be whole. With a limit in epochs, the final weights must be exactly
those of a run that was never killed. The command's own words follow, without --out.
"""

import random
import subprocess
import sys
import time
from pathlib import Path

import harness
import numpy as np

import tfseqgen as tsg
from tfseqgen.engine.checkpoints.snapshot import read_snapshot


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--kills", type=int, default=10)
    arguments, words = parser.parse_known_args()
    whole, cut = (arguments.work / f"recovery-{name}.keras" for name in ("whole", "cut"))
    cut.unlink(missing_ok=True)
    # So often that a kill may well fall within a write.
    command = [sys.executable, "-m", "tfseqgen", *words, "--checkpoint-every", "0.01", "--out"]
    seconds = harness.measure(*command, whole).seconds
    chance, steps = random.Random(0), []
    for _ in range(arguments.kills):
        with subprocess.Popen([*command, cut], stdout=subprocess.DEVNULL) as process:
            wait_for_a_checkpoint(process, cut, time.time())
            time.sleep(chance.uniform(0, 0.5 * seconds / arguments.kills))
            process.kill()
        states = [read_snapshot(path) for path in sorted(Path(f"{cut}.checkpoint").glob("*.npz"))]
        steps.append([state["step"] for state in states])
        if cut.exists():
            tsg.models.load(cut)
    harness.measure(*command, cut)
    weights = (tsg.models.load(path).get_weights() for path in (whole, cut))
    gap = max(np.abs(a - b).max() for a, b in zip(*weights, strict=True))
    print(f"Killed after steps {steps}, and finished. Largest difference in a weight: {gap:g}")


def wait_for_a_checkpoint(process: subprocess.Popen, out: Path, start: float) -> None:
    """Or most kills would fall in the start-up, where there is nothing to lose."""
    while process.poll() is None:
        if any(x.stat().st_mtime > start for x in Path(f"{out}.checkpoint").glob("[0-9]*.npz")):
            return
        time.sleep(0.05)


if __name__ == "__main__":
    main()
