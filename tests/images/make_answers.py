"""Makes the tiny DINOv2 checkpoints, and records what Transformers and timm answer.

Run it from the top folder with the peers' Python: `python -m tests.images.make_answers STATE.npz`,
where the file holds `seeded.seeded_state()`.
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
import transformers

FILES = Path(__file__).with_name("files")


def main():
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    answers = {}
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    for name, is_gated in (("dinov2", False), ("dinov2_gated", True)):
        sizes = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 2}
        config = transformers.Dinov2Config(**sizes, image_size=280, use_swiglu_ffn=is_gated)
        model = transformers.Dinov2Model(config).eval()
        for weight in model.parameters():
            weight += torch.randn_like(weight) * (0.02 if weight.ndim == 4 else 0.4)
        model.save_pretrained(FILES / name)
        answers[name] = model((pixels(224) - mean) / deviation).pooler_output

    model = timm.create_model("inception_v3", num_classes=1008).eval()
    state = np.load(sys.argv[1])
    model.load_state_dict({name: torch.from_numpy(state[name]) for name in state}, strict=False)
    features = model.forward_head(model.forward_features(2 * pixels(299) - 1), pre_logits=True)
    np.savez(FILES / "hub_answers.npz", **answers, inception=features, logits=model.fc(features))


def pixels(side):
    images = np.random.RandomState(side).randint(0, 256, (3, side, side, 3))
    return torch.from_numpy(images).float().permute(0, 3, 1, 2) / 255


if __name__ == "__main__":
    main()
