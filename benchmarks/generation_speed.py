"""Sentences a second, against Transformers and CTranslate2 running the very same weights.

Each op gets one thread, as in `tfseqgen generate` on two cores and as in CTranslate2 here.
`TF_NUM_INTRAOP_THREADS=0` gives TensorFlow's default, which a Python program has.
"""

import json
import os
import time
from pathlib import Path

import harness
import keras
import numpy as np

import tfseqgen as tsg


def named_weights(model: tsg.models.Seq2Seq) -> dict[str, np.ndarray]:
    """Kernels come as [outputs, inputs], the peers' way round."""
    network = model.backbone.transformer
    weights = {"source": network.source_embedding.weight, "target": network.embedding.weight}
    unit = keras.Variable(np.ones(model.backbone.width, np.float32))  # Inner norms have no scale.
    for side in ("encoder", "decoder"):
        stack = getattr(network, side)
        weights[f"{side}.norm"] = stack.output_norm.weight
        for number, block in enumerate(stack.blocks):
            up, down = block.feed_forward.up_projection, block.feed_forward.down_projection
            parts = {"norm": unit, "expand": up.weight, "contract": down.weight}
            attentions = {"self": block.attention}
            if side == "decoder":
                attentions["memory"] = block.cross_attention
            for kind, attention in attentions.items():
                parts[f"{kind}.norm"] = unit
                parts[f"{kind}.merge"] = attention.output_projection.weight
                for name in ("query", "key", "value"):
                    parts[f"{kind}.{name}"] = getattr(attention, name).weight
            weights.update({f"{side}.{number}.{name}": part for name, part in parts.items()})
    arrays = {name: w.numpy().T if w.name == "kernel" else w.numpy() for name, w in weights.items()}
    arrays["bias"] = model.output_bias.numpy()
    arrays["bias"][[0, 1, 3]] = -1e9  # Padding, start and unknown.
    return arrays


def main() -> None:
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    parser = harness.parser(__doc__, peers=True)
    parser.add_argument("--model", type=Path, help="default: the one that translation.py trains")
    peers = ["transformers", "ctranslate2"]
    parser.add_argument("--against", nargs="+", choices=peers, default=peers)
    arguments = parser.parse_args()
    model = tsg.models.load(arguments.model or arguments.work / "multi30k-en-fr-word.keras")
    sources = tsg.text.read_lines(arguments.data / "multi30k" / "test.en")
    job = arguments.work / "generation-speed"
    job.mkdir(parents=True, exist_ok=True)
    np.savez(job / "weights.npz", **named_weights(model))
    ids = model.source_tokenizer.encode(sources)
    settings = {**model.backbone.get_config(), "max_length": model.max_length, "ids": ids}
    (job / "settings.json").write_text(json.dumps(settings))

    for width, sampler in ((1, tsg.samplers.Greedy()), (4, tsg.samplers.Beam(4))):
        times = []
        for _ in range(4):  # The best of them counts, for every system.
            start = time.perf_counter()
            outputs = model.generate(sources, sampler=sampler)
            times.append(time.perf_counter() - start)
        words = np.mean([len(output.split()) for output in outputs])
        print(f"{sampler}\n  tfseqgen: {len(sources) / min(times):.0f} a second, {words:.2f} words")
        for name in arguments.against:
            peer = harness.peer(arguments.peers, f"{name}_generation.py", job, width)
            theirs = model.target_tokenizer.decode(peer["ids"])
            print(
                f"  {name}: {len(sources) / peer['seconds']:.0f} a second at its best batch size "
                f"({peer['batch_size']}), {np.mean([len(x.split()) for x in theirs]):.2f} words, "
                f"{np.mean(np.array(theirs) == np.array(outputs)):.1%} the same; "
                f"tfseqgen is {peer['seconds'] / min(times):.2f} times as fast"
            )


if __name__ == "__main__":
    main()
