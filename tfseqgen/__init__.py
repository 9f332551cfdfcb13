"""Train text generators on your own data, and find out whether they are any good."""

import lazy_loader

from tfseqgen import registry, runtime

__version__ = "0.2.0"

# The names are in `__init__.pyi`. Each loads on first use, since TensorFlow takes seconds.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

runtime.avoid_deadlock_on_one_core()
runtime.around_import("keras", registry.registering)
