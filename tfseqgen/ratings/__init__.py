"""What people think of a model's replies: the records, their files, and asking for them."""

import lazy_loader

# The names are in `__init__.pyi`. Each loads on first use, since TensorFlow takes seconds.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
