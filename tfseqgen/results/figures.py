"""What every figure shares: its look, its labels and its file."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tfseqgen import storage
from tfseqgen.errors import InputError

_FORMATS = (".png", ".svg", ".pdf")


@contextlib.contextmanager
def new_axes(width: float, height: float, style: Mapping[str, Any] | None = None) -> Iterator[Any]:
    """Yield axes on a figure of this size in inches, to draw on and to save within the block.

    Args:
        style: further `rcParams`.
    """
    import matplotlib.figure  # Here, since it is slow to import and only figures need it.

    # Users' names stay text: no TeX, and a browser draws them with its own fonts.
    settings: Any = {"text.parse_math": False, "svg.fonttype": "none", "font.size": 9}
    settings.update(style or {})
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        axes = matplotlib.figure.Figure((width, height), layout="constrained").subplots()
        axes.spines[["top", "right"]].set_visible(False)
        yield axes


def check_figure_path(path: storage.PathLike) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: a figure's name must end in one of {', '.join(_FORMATS)}")
    storage.check_writable(path)


def save_figure(axes: Any, path: storage.PathLike) -> None:
    check_figure_path(path)
    with storage.atomic_path(path) as draft:
        axes.figure.savefig(draft, dpi=150)


def label(name: str, longest: int = 36) -> str:
    """Return a name as a plot can show it: printable, and cut from its start if it is long."""
    name = "".join(character if character.isprintable() else " " for character in name)
    return name if len(name) <= longest else "…" + name[1 - longest :]
