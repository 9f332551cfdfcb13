"""Seeded weights for InceptionV3, scaled so that its activations stay alive."""

import functools

import numpy as np

from tfseqgen.images.inception_layout import kernel_shapes


@functools.cache
def seeded_state():
    generator, state = np.random.RandomState(0), {}
    for name, (height, width, inputs, filters) in kernel_shapes().items():
        limit = np.sqrt(6 / (height * width * inputs))
        state[f"{name}.conv.weight"] = generator.uniform(
            -limit, limit, (filters, inputs, height, width)
        )
        for part, centre in (("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)):
            state[f"{name}.bn.{part}"] = centre + generator.uniform(-0.1, 0.1, filters)
    state["fc.weight"] = generator.uniform(-0.05, 0.05, (1008, 2048))
    state["fc.bias"] = generator.uniform(-1, 1, 1008)
    return {name: values.astype(np.float32) for name, values in state.items()}


def seeded_images():
    return np.random.RandomState(1).randint(0, 256, (2, 37, 53, 3)).astype(np.uint8)
