"""Two worker processes on loopback, each in a folder of its own."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.engine import cases
from tests.images.test_metrics import scores_under

WORKER = """
import json
from tfseqgen.cli import main, strategies

strategy = strategies._multi_worker()  # A process can have only one.
strategies._multi_worker = lambda: strategy
flags = "--width 8 --depth 1 --minutes 0.03 --checkpoint-every 0.1 --tensorboard logs"
assert main(f"train --target ../text --out a.keras --strategy multi-worker {flags}".split()) == 0

from tests.engine import cases
from tests.images.test_metrics import scores_under

steps, logs = cases.trained(cases.seq2seq, strategy)
print(json.dumps([steps.tolist(), logs, scores_under(strategy)]))
"""


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def test_two_workers_act_as_one_and_only_the_chief_writes(tmp_path, request):
    (tmp_path / "text").write_text("a b\nb a\na a\n", encoding="utf-8")
    cluster, processes = {"worker": [free_address(), free_address()]}, []
    for index in (0, 1):
        (folder := tmp_path / str(index)).mkdir()
        settings = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        names = {"TF_CONFIG": settings, "PYTHONPATH": str(request.config.rootpath)}
        command, environment = [sys.executable, "-c", WORKER], os.environ | names
        processes.append(
            subprocess.Popen(command, cwd=folder, env=environment, stdout=-1, text=True)
        )
    try:
        steps, logs = cases.trained(cases.seq2seq)
        scores = scores_under(tf.distribute.get_strategy())
        outputs = [process.communicate(timeout=400)[0].splitlines() for process in processes]
    finally:
        for process in processes:
            process.kill()

    assert [len(lines) for lines in outputs] == [3, 1] and "Saved a.keras" in outputs[0][1]
    for lines in outputs:
        shared_steps, shared_logs, shared_scores = json.loads(lines[-1])
        np.testing.assert_allclose(shared_steps, steps, atol=1e-5, rtol=0)
        assert shared_logs == pytest.approx(logs, rel=1e-5)
        assert shared_scores == pytest.approx(scores, rel=1e-9)
    assert sorted(each.name for each in (tmp_path / "0").iterdir()) == ["a.keras", "logs"]
    assert not any((tmp_path / "1").iterdir())
    assert tsg.models.load(tmp_path / "0" / "a.keras").target_tokenizer.vocabulary[4:] == ("a", "b")
