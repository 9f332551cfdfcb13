"""The `tfseqgen` command: it reads a recipe's settings from flags, runs it and prints its result.

`--help` and a usage error must not wait for TensorFlow. So the modules that define the commands
import only what needs none, and a recipe imports the rest once it has checked its settings.
"""

import contextlib
import dataclasses
import errno
import functools
import inspect
import io
import json
import os
import re
import sys
import threading
import warnings
from collections.abc import Sequence
from typing import Any

import cyclopts

import tfseqgen
from tfseqgen.cli.flags import one_value_a_flag, settings_reader, spell_as_flags
from tfseqgen.cli.interrupts import INTERRUPTED, ending_on_interrupt
from tfseqgen.cli.start_up import prepare_tensorflow
from tfseqgen.errors import InputError, InputWarning, SettingError
from tfseqgen.recipes.aligning.command import align
from tfseqgen.recipes.chatting import chat
from tfseqgen.recipes.distilling.command import distill
from tfseqgen.recipes.embedding import embed
from tfseqgen.recipes.exporting import export
from tfseqgen.recipes.generating import generate
from tfseqgen.recipes.image_scoring import images
from tfseqgen.recipes.rating import rate
from tfseqgen.recipes.scoring import score
from tfseqgen.recipes.showing import show
from tfseqgen.recipes.training.command import train
from tfseqgen.recipes.tuning.command import tune
from tfseqgen.recipes.unpaired.command import unpaired
from tfseqgen.recipes.word_senses import senses
from tfseqgen.runtime import loaded_tensorflow

COMMANDS: dict[str, Any] = {
    recipe.__name__: recipe
    for recipe in (
        train,
        generate,
        chat,
        rate,
        tune,
        distill,
        unpaired,
        export,
        score,
        show,
        images,
        align,
        embed,
        senses,
    )
}
USER_MISTAKE = 2
BROKEN_PIPE = 141
_OUT_OF_MEMORY = (
    "the device ran out of memory. In training, use --micro-batches, --lora, or a lower "
    "--batch-tokens or --max-length; in generation, a narrower --beam; for images, --batch-size"
)
# JSON allows these as they are, and a terminal would obey them.
_CONTROLS = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    status = _status_of(argv)
    if argv is None and any(thread.name == "question writer" for thread in threading.enumerate()):
        # `rate` is writing replies that nobody will read, and TensorFlow cannot be stopped.
        sys.stderr.flush()
        os._exit(status)
    return status


def _status_of(argv: Sequence[str] | None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # UTF-8 like the input, in any locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        with ending_on_interrupt(owns_process=argv is None), warnings.catch_warnings():
            warnings.simplefilter("default", InputWarning)
            warnings.showwarning = functools.partial(_show_warning_once, set())
            words = list(sys.argv[1:] if argv is None else argv)
            if (values := parse(words)) is not None:
                _run(COMMANDS[words[0]], values)
            sys.stdout.flush()
    except InputError as error:
        print(f"tfseqgen: error: {error}", file=sys.stderr)
        return USER_MISTAKE
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # Python would otherwise complain again as it flushes on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        print(f"tfseqgen: error: cannot write the output: {error.strerror}", file=sys.stderr)
        return USER_MISTAKE
    except Exception as error:
        if not _is_out_of_memory(error):
            raise
        print(f"tfseqgen: error: {_OUT_OF_MEMORY}", file=sys.stderr)
        return USER_MISTAKE
    return 0


def _is_out_of_memory(error: Exception) -> bool:
    tensorflow = loaded_tensorflow()
    kinds = MemoryError, *([tensorflow.errors.ResourceExhaustedError] if tensorflow else [])
    return isinstance(error, kinds)


def parse(words: list[str]) -> dict[str, Any] | None:
    """Return the settings that a command line gives, or None once help or the version is shown."""
    if not words:
        raise InputError(f"give a command: {', '.join(COMMANDS)} (see `tfseqgen --help`)")
    app = cyclopts.App(
        name="tfseqgen",
        help=tfseqgen.__doc__,
        version=tfseqgen.__version__,
        help_format="plaintext",
        print_error=False,
        exit_on_error=False,
    )
    named = [word for word in words[:1] if word in COMMANDS]
    for index, name in enumerate(named or COMMANDS):
        settings_class = COMMANDS[name].settings_class
        help = inspect.getdoc(settings_class)
        app.command(settings_reader(settings_class), name=name, help=help, sort_key=index)
    if named:
        words = list(one_value_a_flag(words, settings_class))
    try:
        function, bound, _ = app.parse_args(words)
    except cyclopts.CycloptsError as error:
        hint = " ".join(["tfseqgen", *named, "--help"])
        raise InputError(f"{_usage_message(error)} (see `{hint}`)") from error
    return function(*bound.args, **bound.kwargs)


def _usage_message(error: cyclopts.CycloptsError) -> str:
    if isinstance(error, cyclopts.MissingArgumentError) and error.argument and not error.keyword:
        return f"{error.argument.name} is required"
    if isinstance(error, cyclopts.UnusedCliTokensError):
        return f"no flag takes {' '.join(error.unused_tokens or ())}"
    return " ".join(str(error).split()).removesuffix(".")


def _run(recipe: Any, values: dict[str, Any]) -> None:
    """Run a recipe and print its result: to standard error, if it has emitted lines of its own."""
    report = functools.partial(_show, as_json=values.get("json", False))
    emits_lines = hasattr(recipe.settings_class, "emit")
    if "emit" in (field.name for field in dataclasses.fields(recipe.settings_class)):
        values = {**values, "emit": report}
    try:
        settings = recipe.settings_class(**values)
        prepare_tensorflow(settings)
        with _strategy_scope(values.get("strategy")):
            result = recipe.run(settings)
            if not emits_lines:
                report(result)
            elif result is not None and str(result):
                report(result, file=sys.stderr)
    except SettingError as error:
        raise InputError(spell_as_flags(str(error), recipe.settings_class)) from error
    if getattr(result, "interrupted", False):
        raise KeyboardInterrupt


def _show(result: Any, *, as_json: bool, file: Any = None) -> None:
    text = json.dumps(result.to_dict(), ensure_ascii=False) if as_json else str(result)
    if as_json:
        text = _CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text)
    print(text, file=file, flush=True)


def _strategy_scope(name: str | None) -> contextlib.AbstractContextManager:
    if name is None:
        return contextlib.nullcontext()

    from tfseqgen.cli.strategies import distributed

    return distributed(name)


def _show_warning_once(shown: set[str], message: Warning | str, *_: Any, **__: Any) -> None:
    """Python's own record of the warnings shown is cleared by every `catch_warnings`."""
    import tqdm

    if str(message) not in shown:
        shown.add(str(message))
        tqdm.tqdm.write(f"tfseqgen: warning: {message}", file=sys.stderr)
