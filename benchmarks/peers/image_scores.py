"""From two folders to a score, by torch-fidelity or pytorch-fid, with a given weights file."""

import json
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import torch

job, weights, real, generated, batch_size = *sys.argv[1:5], int(sys.argv[5])

if job == "pytorch-fid":
    from pytorch_fid import fid_score

    with mock.patch(
        "pytorch_fid.inception.load_state_dict_from_url", lambda *_, **__: torch.load(weights)
    ):
        scores = {
            "fid": fid_score.calculate_fid_given_paths([real, generated], batch_size, "cpu", 2048)
        }
else:
    import torch_fidelity

    found = torch_fidelity.calculate_metrics(
        input1=generated,
        input2=real,
        fid=True,
        isc=True,
        cuda=False,
        cache=False,
        verbose=False,
        batch_size=batch_size,
        feature_extractor_weights_path=weights,
    )
    scores = {"fid": found["frechet_inception_distance"], "is": found["inception_score_mean"]}
if job == "torch-fidelity with features":
    from PIL import Image

    network = torch_fidelity.FeatureExtractorInceptionV3(
        "", ["2048"], feature_extractor_weights_path=weights
    )
    images = np.stack([Image.open(path) for path in sorted(Path(real).iterdir())[:16]])
    scores["features"] = network(torch.from_numpy(images).permute(0, 3, 1, 2))[0].tolist()
print(json.dumps(scores))
