"""Ways to choose an output. A sampler sees a step function and an opaque state, never a model."""

import lazy_loader

# The names are in `__init__.pyi`. Each loads on first use, since TensorFlow takes seconds.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
