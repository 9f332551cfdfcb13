"""Query exports in a process that cannot import tfseqgen."""

import atexit
import functools
import json
import subprocess
import sys
import tempfile

_SERVE = """
import functools, gc, json, sys
sys.modules["tfseqgen"] = None
gc.disable()
import tensorflow as tf

tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})  # As in the tests.
tf.config.threading.set_inter_op_parallelism_threads(1)
for line in sys.stdin:
    answers, load = [], functools.cache(tf.saved_model.load)
    for folder, signature, inputs in json.loads(line):
        serve = load(folder).signatures[signature]
        empty = serve(**{name: tf.zeros([0], tf.string) for name in inputs})
        assert not any(map(len, empty.values()))
        answer = serve(**{name: tf.constant(texts) for name, texts in inputs.items()})
        answers.append({name: values.numpy().tolist() for name, values in answer.items()})
    print(json.dumps(answers, default=bytes.decode), flush=True)
"""


@functools.cache
def _server():
    """One serves every test, since it starts slowly. Returns it and the file of its errors."""
    log = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115
    command = [sys.executable, "-c", _SERVE]
    process = subprocess.Popen(command, stdin=-1, stdout=-1, stderr=log, text=True)
    atexit.register(_stop, process, log)
    return process, log


def _stop(process, log):
    with process, log:
        process.kill()


def serve(*requests):
    """The answer to each (folder, signature, inputs). A folder's path must be absolute."""
    process, log = _server()
    try:
        print(json.dumps(requests, default=str), file=process.stdin, flush=True)
        answers = process.stdout.readline()
        log.seek(0)
        errors = log.read()
        assert answers and "WARNING:absl" not in errors, errors
    except BaseException:
        _server.cache_clear()  # The next test gets a new one.
        raise
    return json.loads(answers)
