"""What the benchmarks share: their arguments, and running a command or a peer."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

PEERS = Path(__file__).parent / "peers"
PEERS_PYTHON = ".venv-peers/bin/python"


class Finished(NamedTuple):
    output: str
    seconds: float
    peak_megabytes: int


def parser(description: str | None, *, peers: bool = False) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    data = os.environ.get("TFSEQGEN_DATA")
    parser.add_argument("--data", type=Path, default=data, required=data is None)
    parser.add_argument("--work", type=Path, default=Path("outputs"), help="for files it makes")
    if peers:
        parser.add_argument("--peers", default=PEERS_PYTHON, help="the peers' Python (%(default)s)")
    return parser


def measure(*command: Any) -> Finished:
    """Run a whole process, and report its own peak memory."""
    start = time.perf_counter()
    with subprocess.Popen(map(str, command), stdout=subprocess.PIPE, encoding="utf-8") as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    return Finished(output, time.perf_counter() - start, usage.ru_maxrss // 1024)


def tfseqgen(*arguments: Any) -> Finished:
    return measure(sys.executable, "-m", "tfseqgen", *arguments)


def require_peers(python: str) -> None:
    """Stop now, and not after a long run, if the peers' environment is missing."""
    if not shutil.which(python):
        raise SystemExit(f"there is no {python}: install the peers, or give --peers")


def peer(python: str, script: str, *arguments: Any) -> Any:
    """Run a script of `peers/` in the peers' environment. Its last line of output is JSON."""
    return json.loads(measure(python, PEERS / script, *arguments).output.splitlines()[-1])
