"""From a teacher's name to the teacher."""

import os
from typing import Any

from tfseqgen.errors import SettingError
from tfseqgen.pretrained.names import is_export, is_pretrained
from tfseqgen.storage import is_path
from tfseqgen.teaching.server_teacher import ServerTeacher
from tfseqgen.teaching.teacher import Teacher


def is_server(name: object) -> bool:
    return isinstance(name, str) and name.lower().startswith(("http://", "https://"))


def open_teacher(
    teacher: Any,
    model: str | None = None,
    *,
    system: str | None = None,
    max_length: int | None = None,
    requests: int | None = None,
    **settings: Any,
) -> Teacher:
    """Return a teacher, from a server's URL, a model's name, an export's folder or a generator.

    Args:
        model: a server's name for the model.
        system: its system prompt.
        max_length: the most tokens of a label.
        requests: how many a server gets at a time.
        settings: those of `from_pretrained`, for a checkpoint.
    """
    if isinstance(teacher, Teacher):
        return teacher
    if is_server(teacher):
        for name in settings:
            raise SettingError(f"`{name}` is for a checkpoint, and not for a server")
        return ServerTeacher(
            teacher, model, system=system, max_length=max_length, requests=requests
        )
    if model is not None or requests is not None:
        raise SettingError(
            "`teacher_model` and `requests` are for a server, whose URL begins with http"
        )
    from tfseqgen.generation.exported import ExportedGenerator
    from tfseqgen.teaching.local_teacher import LocalTeacher

    name = os.fspath(teacher) if is_path(teacher) else "the teacher"
    if is_export(teacher):
        teacher = ExportedGenerator(teacher)
    elif is_path(teacher):
        from tfseqgen.generation.loading import load_generator

        limit: dict[str, Any] = {"max_length": max_length} if is_pretrained(teacher) else {}
        teacher = load_generator(teacher, compile=False, **limit, **settings)
    if system is not None:
        teacher.system_prompt = system
    return LocalTeacher(teacher, name, max_length=max_length)
