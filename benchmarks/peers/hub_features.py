"""Features by timm and Transformers, and the scores that torch-fidelity and prdc make of them."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import prdc
import timm
import torch
import transformers
from torch_fidelity import metric_fid, metric_isc, metric_kid

work = Path(sys.argv[1])
inputs = np.load(work / "hub-inputs.npz")
torch.set_grad_enabled(False)
inception = timm.create_model("inception_v3.tv_in1k", pretrained=True).eval()
dinov2 = transformers.AutoModel.from_pretrained("facebook/dinov2-small")


def channels_first(name: str) -> torch.Tensor:
    return torch.from_numpy(inputs[name]).float().permute(0, 3, 1, 2) / 255


def by_inception(name: str) -> torch.Tensor:
    features = []
    for batch in channels_first(name).split(4):
        resized = torch.nn.functional.interpolate(batch, (299, 299), mode="bilinear")
        maps = inception.forward_features(2 * resized - 1)
        features.append(inception.forward_head(maps, pre_logits=True))
    return torch.cat(features)


def by_dinov2(batch_size: int) -> tuple[float, torch.Tensor]:
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    batches = ((channels_first("for_dinov2") - mean) / deviation).contiguous().split(batch_size)
    dinov2(batches[0])
    start = time.perf_counter()
    features = torch.cat([dinov2(batch).pooler_output for batch in batches])
    return time.perf_counter() - start, features


seconds, features = min((by_dinov2(size) for size in (1, 4, 20)), key=lambda run: run[0])
np.savez(work / "hub-features.npz", inception=by_inception("for_inception"), dinov2=features)

real, generated = by_inception("real"), by_inception("generated")
statistics = map(metric_fid.fid_features_to_statistics, (generated, real))
found = metric_fid.fid_statistics_to_metric(*statistics, verbose=False)
found |= metric_isc.isc_features_to_metric(inception.fc(generated))
found |= metric_kid.kid_features_to_metric(real, generated, kid_subset_size=len(real))
of_three, of_five = (prdc.compute_prdc(real.numpy(), generated.numpy(), k) for k in (3, 5))
scores = {
    "fid": found["frechet_inception_distance"],
    "is": found["inception_score_mean"],
    "kid": found["kernel_inception_distance_mean"],
    **{name: float(of_three[name]) for name in ("precision", "recall")},
    **{name: float(of_five[name]) for name in ("density", "coverage")},
}
classes = timm.data.ImageNetInfo().label_names()
print(json.dumps({"scores": scores, "dinov2_seconds": seconds, "classes": classes}))
