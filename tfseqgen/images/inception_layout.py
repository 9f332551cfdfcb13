"""InceptionV3 (Szegedy et al., 2016) as data. Keras's network and the 2015 one share this layout.

The names are those of the 2015 network's weights file, and the order is the one in which Keras
makes its layers.
"""

from typing import NamedTuple


class Conv(NamedTuple):
    """A convolution, batch normalisation and ReLU."""

    name: str
    filters: int
    size: tuple[int, int] = (1, 1)
    stride: int = 1
    padding: str = "SAME"


class Shrink(NamedTuple):
    """3x3 max pooling with a stride of 2."""


class Pooled(NamedTuple):
    """3x3 pooling with a stride of 1, then a 1x1 convolution."""

    conv: Conv


class Fork(NamedTuple):
    """Branches that read one input, and whose outputs are joined along the channels."""

    branches: list[list["Step"]]


Step = Conv | Shrink | Pooled | Fork
_SQUARE, _ROW, _COLUMN = (3, 3), (1, 7), (7, 1)


def _chain(name: str, *convs: tuple) -> list[Step]:
    return [Conv(f"{name}_{number}", *conv) for number, conv in enumerate(convs, start=1)]


def _halving(filters: int) -> tuple:
    return filters, _SQUARE, 2, "VALID"


def _mixed(name: str, direct: int, pooled: int, *others: list[Step]) -> Fork:
    pool = Pooled(Conv(f"{name}.branch_pool", pooled))
    return Fork([[Conv(f"{name}.branch1x1", direct)], *others, [pool]])


def _grid_35(name: str, pooled: int) -> Fork:
    wide = _chain(f"{name}.branch5x5", (48,), (64, (5, 5)))
    deep = _chain(f"{name}.branch3x3dbl", (64,), (96, _SQUARE), (96, _SQUARE))
    return _mixed(name, 64, pooled, wide, deep)


def _grid_17(name: str, inner: int) -> Fork:
    wide = _chain(f"{name}.branch7x7", (inner,), (inner, _ROW), (192, _COLUMN))
    turns = (inner, _COLUMN), (inner, _ROW), (inner, _COLUMN), (192, _ROW)
    return _mixed(name, 192, 192, wide, _chain(f"{name}.branch7x7dbl", (inner,), *turns))


def _grid_8(name: str) -> Fork:
    def both_ways(prefix: str) -> Fork:
        return Fork([[Conv(f"{prefix}a", 384, (1, 3))], [Conv(f"{prefix}b", 384, (3, 1))]])

    wide = [*_chain(f"{name}.branch3x3", (384,)), both_ways(f"{name}.branch3x3_2")]
    deep = _chain(f"{name}.branch3x3dbl", (448,), (384, _SQUARE))
    return _mixed(name, 320, 192, wide, [*deep, both_ways(f"{name}.branch3x3dbl_3")])


LAYOUT: list[Step] = [
    Conv("Conv2d_1a_3x3", *_halving(32)),
    Conv("Conv2d_2a_3x3", 32, _SQUARE, padding="VALID"),
    Conv("Conv2d_2b_3x3", 64, _SQUARE),
    Shrink(),
    Conv("Conv2d_3b_1x1", 80),
    Conv("Conv2d_4a_3x3", 192, _SQUARE, padding="VALID"),
    Shrink(),
    _grid_35("Mixed_5b", 32),
    _grid_35("Mixed_5c", 64),
    _grid_35("Mixed_5d", 64),
    Fork(
        [
            [Conv("Mixed_6a.branch3x3", *_halving(384))],
            _chain("Mixed_6a.branch3x3dbl", (64,), (96, _SQUARE), _halving(96)),
            [Shrink()],
        ]
    ),
    _grid_17("Mixed_6b", 128),
    _grid_17("Mixed_6c", 160),
    _grid_17("Mixed_6d", 160),
    _grid_17("Mixed_6e", 192),
    Fork(
        [
            _chain("Mixed_7a.branch3x3", (192,), _halving(320)),
            _chain("Mixed_7a.branch7x7x3", (192,), (192, _ROW), (192, _COLUMN), _halving(192)),
            [Shrink()],
        ]
    ),
    _grid_8("Mixed_7b"),
    _grid_8("Mixed_7c"),
]
LAST_POOL = "Mixed_7c.branch_pool"


def kernel_shapes() -> dict[str, tuple[int, int, int, int]]:
    """Return [height, width, inputs, filters] of every convolution, in order."""
    shapes = {}

    def visit(steps: list[Step], channels: int) -> int:
        for step in steps:
            if isinstance(step, Fork):
                channels = sum([visit(branch, channels) for branch in step.branches])
            elif not isinstance(step, Shrink):
                conv = step.conv if isinstance(step, Pooled) else step
                shapes[conv.name] = (*conv.size, channels, conv.filters)
                channels = conv.filters
        return channels

    visit(LAYOUT, 3)
    return shapes
