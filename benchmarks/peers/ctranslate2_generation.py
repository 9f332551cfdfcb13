"""tfseqgen's weights in CTranslate2, in float32, with one batch on each core."""

import os

import ctranslate2
import numpy as np
from generation_job import BEAM, FOLDER, SETTINGS, WEIGHTS, positions, report

depths = (SETTINGS["encoder_depth"], SETTINGS["decoder_depth"])
spec = ctranslate2.specs.TransformerSpec.from_config(depths, SETTINGS["heads"], rms_norm=True)


def fill(attention: object, name: str, *groups: list[str]) -> None:
    attention.layer_norm.gamma = WEIGHTS[f"{name}.norm"]
    for linear, parts in zip(attention.linear, (*groups, ["merge"]), strict=True):
        linear.weight = np.concatenate([WEIGHTS[f"{name}.{part}"] for part in parts])


for side in ("encoder", "decoder"):
    stack = getattr(spec, side)
    stack.position_encodings.encodings = positions()
    stack.layer_norm.gamma = WEIGHTS[f"{side}.norm"]
    for number, layer in enumerate(stack.layer):
        block = f"{side}.{number}"
        fill(layer.self_attention, f"{block}.self", ["query", "key", "value"])
        if side == "decoder":
            fill(layer.attention, f"{block}.memory", ["query"], ["key", "value"])
        layer.ffn.layer_norm.gamma = WEIGHTS[f"{block}.norm"]
        layer.ffn.linear_0.weight = WEIGHTS[f"{block}.expand"]
        layer.ffn.linear_1.weight = WEIGHTS[f"{block}.contract"]
spec.encoder.embeddings[0].weight = WEIGHTS["source"]
spec.decoder.embeddings.weight = spec.decoder.projection.weight = WEIGHTS["target"]
spec.decoder.projection.bias = WEIGHTS["bias"]
spec.register_source_vocabulary([*map(str, range(len(WEIGHTS["source"])))])
spec.register_target_vocabulary([*map(str, range(len(WEIGHTS["target"])))])
spec.config.bos_token = spec.config.decoder_start_token = "1"
spec.config.eos_token, spec.config.unk_token, spec.config.layer_norm_epsilon = "2", "3", 1e-6
spec.validate()
spec.optimize()
(FOLDER / "ctranslate2").mkdir(exist_ok=True)
spec.save(str(FOLDER / "ctranslate2"))
translator = ctranslate2.Translator(
    str(FOLDER / "ctranslate2"), inter_threads=os.cpu_count(), intra_threads=1
)


def translate(sources: list[list[int]], batch_size: int) -> list[list[int]]:
    results = translator.translate_batch(
        [[*map(str, ids)] for ids in sources],
        beam_size=BEAM,
        max_batch_size=batch_size,
        max_decoding_length=SETTINGS["max_length"],
    )
    return [[*map(int, result.hypotheses[0])] for result in results]


report(translate)
