"""Kill `rate --web` at random moments while a rater answers, and count the lost answers."""

import contextlib
import http.client
import itertools
import json
import random
import subprocess
import sys
import threading
import urllib.parse

import harness

import tfseqgen as tsg


def post(link: str, action: str, **body: object) -> dict:
    address = urllib.parse.urlsplit(link)
    with contextlib.closing(http.client.HTTPConnection(address.netloc, timeout=60)) as connection:
        request = json.dumps({"rater": "script", **body})
        headers = {"Content-Type": "application/json"}
        connection.request("POST", f"/{action}?{address.query}", request, headers)
        return json.load(connection.getresponse())


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--kills", type=int, default=10)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    out = arguments.work / "recovery-ratings.jsonl"
    for path in arguments.work.glob("recovery-ratings.*"):
        path.unlink()
    command = [sys.executable, "-m", "tfseqgen", "rate", "builtin://translator", "--web"]
    command += ["--input", arguments.data / "multi30k" / "train.en", "--out", out, "--port", "0"]
    chance, scores, confirmed = random.Random(0), itertools.cycle(range(1, 6)), {}
    for _ in range(arguments.kills):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            link = next(line.strip() for line in process.stderr if line.startswith("http://"))
            state = post(link, "state")
            threading.Timer(chance.uniform(0.1, 1), process.kill).start()
            with contextlib.suppress(OSError, http.client.HTTPException):
                for score in scores:
                    while "question" not in state:
                        state = post(link, "state")
                    number = state["question"]["number"]
                    state = post(link, "answer", question=number, verdict=score)
                    confirmed[number] = score
        tsg.ratings.read_ratings(out)
    rows = [json.loads(line) for line in out.read_text(encoding="utf-8").splitlines()]
    stored = {row["question"]: row["score"] for row in rows}
    lost, repeated = len(confirmed.items() - stored.items()), len(rows) - len(stored)
    print(f"Of {len(confirmed)} confirmed answers, {lost} were lost and {repeated} stored twice.")


if __name__ == "__main__":
    main()
