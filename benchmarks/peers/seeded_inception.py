"""Writes seeded weights for the 2015 network, normalised on images to keep activations alive."""

import sys
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from PIL import Image
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

torch.manual_seed(0)
with mock.patch("torch.load"), mock.patch.object(torch.nn.Module, "load_state_dict"):
    network = FeatureExtractorInceptionV3("", ["2048"], feature_extractor_weights_path="")
for module in network.modules():
    if isinstance(module, torch.nn.BatchNorm2d):
        module.momentum = 1.0
        module.weight.uniform_(0.7, 1.3)
        module.bias.normal_(0.3, 0.3)
network.fc.weight.normal_(0, 0.1)
images = np.stack([Image.open(path) for path in sorted(Path(sys.argv[2]).iterdir())[:16]])
network.train()(torch.from_numpy(images).permute(0, 3, 1, 2))
# The older format, which is the published file's.
torch.save(network.state_dict(), sys.argv[1], _use_new_zipfile_serialization=False)
print("{}")
