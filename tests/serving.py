"""Query exports in a process that cannot import tfseqgen."""

import json
import subprocess
import sys

_SERVE = """
import json, sys
sys.modules["tfseqgen"] = None
import tensorflow as tf

tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})  # As in conftest.
answers = []
for folder, signature, inputs in json.load(sys.stdin):
    loaded = tf.saved_model.load(folder)
    serve = loaded.signatures[signature]
    empty = serve(**{name: tf.zeros([0], tf.string) for name in inputs})
    assert not any(map(len, empty.values()))
    answer = serve(**{name: tf.constant(texts) for name, texts in inputs.items()})
    answers.append({name: values.numpy().tolist() for name, values in answer.items()})
print(json.dumps(answers, default=bytes.decode))
"""


def serve(*requests):
    """The answer to each (folder, signature, inputs)."""
    command, text = [sys.executable, "-c", _SERVE], json.dumps(requests, default=str)
    served = subprocess.run(command, input=text, capture_output=True, text=True)
    assert served.returncode == 0 and "WARNING:absl" not in served.stderr, served.stderr
    return json.loads(served.stdout)
