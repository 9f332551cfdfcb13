"""tfseqgen's weights in Pegasus, the pre-normed Transformer with sinusoids."""

import torch
import transformers
from generation_job import BEAM, END, PAD, SETTINGS, START, WEIGHTS, positions, report
from torch import nn

width, heads = SETTINGS["width"], SETTINGS["heads"]
config = transformers.PegasusConfig(
    vocab_size=len(WEIGHTS["target"]),
    d_model=width,
    encoder_layers=SETTINGS["encoder_depth"],
    decoder_layers=SETTINGS["decoder_depth"],
    encoder_attention_heads=heads,
    decoder_attention_heads=heads,
    encoder_ffn_dim=2 * width,
    decoder_ffn_dim=2 * width,
    activation_function="relu",
    scale_embedding=True,
    max_position_embeddings=512,
    pad_token_id=PAD,
    eos_token_id=END,
    decoder_start_token_id=START,
    forced_eos_token_id=None,
)
model = transformers.PegasusForConditionalGeneration(config).eval()


def parameter(name: str) -> nn.Parameter:
    return nn.Parameter(torch.from_numpy(WEIGHTS[name]))


def norm(name: str) -> nn.Module:
    layer = nn.RMSNorm(width, eps=1e-6)
    layer.weight = parameter(name)
    return layer


def fill(linear: nn.Linear, name: str) -> None:
    linear.weight, linear.bias = parameter(name), None


for side, table in (("encoder", "source"), ("decoder", "target")):
    stack = getattr(model.model, side)
    stack.embed_tokens = nn.Embedding.from_pretrained(parameter(table))
    stack.embed_positions.weight.data = torch.from_numpy(positions())
    stack.layer_norm = norm(f"{side}.norm")
    for number, layer in enumerate(stack.layers):
        block = f"{side}.{number}"
        layer.final_layer_norm = norm(f"{block}.norm")
        fill(layer.fc1, f"{block}.expand")
        fill(layer.fc2, f"{block}.contract")
        for ours, theirs in (("self", "self_attn"), ("memory", "encoder_attn")):
            if hasattr(layer, theirs):
                setattr(layer, f"{theirs}_layer_norm", norm(f"{block}.{ours}.norm"))
                for part, letter in (
                    ("query", "q"),
                    ("key", "k"),
                    ("value", "v"),
                    ("merge", "out"),
                ):
                    fill(
                        getattr(getattr(layer, theirs), f"{letter}_proj"), f"{block}.{ours}.{part}"
                    )
fill(model.lm_head, "target")
model.final_logits_bias = torch.from_numpy(WEIGHTS["bias"])[None]


@torch.inference_mode()
def translate(sources: list[list[int]], batch_size: int) -> list[list[int]]:
    outputs = []
    search = {"num_beams": BEAM, "early_stopping": True} if BEAM > 1 else {}
    for start in range(0, len(sources), batch_size):
        rows = [torch.tensor(ids) for ids in sources[start : start + batch_size]]
        ids = nn.utils.rnn.pad_sequence(rows, batch_first=True)
        limit = SETTINGS["max_length"]
        outputs += model.generate(
            ids, attention_mask=ids > 0, max_new_tokens=limit, **search
        ).tolist()
    return outputs


report(translate)
