"""The settings that name a teacher."""

import dataclasses
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tfseqgen.errors import SettingError
from tfseqgen.recipes.settings import Settings, setting

if TYPE_CHECKING:
    from tfseqgen.teaching.teacher import Teacher

TEACHER = "The teacher"
TEACHER_NAMES = "a model, a CTranslate2 export, or a chat server such as http://localhost:8080/v1"


def is_question(reward: Any) -> bool:
    """Return whether a reward's name is a question for a teacher."""
    return isinstance(reward, str) and reward.lower().startswith(("ask:", "prefer:"))


@dataclasses.dataclass(frozen=True, kw_only=True)
class TeacherSettings(Settings):
    """The settings of a command that can use a teacher."""

    teacher: Any = setting(TEACHER, "TEACHER", f"who answers ask: and prefer:, as {TEACHER_NAMES}")
    teacher_model: str | None = setting(
        TEACHER, "NAME", "the server's name for its model", default="its only one"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("teacher", by=["teacher_model"])

    def require_question(self, *rewards: Any) -> None:
        """Refuse a teacher that none of these rewards, or lists of them, would ask."""
        names = [
            x for each in rewards for x in (each if isinstance(each, list | tuple) else [each])
        ]
        if self.teacher is not None and not any(map(is_question, names)):
            raise SettingError("`teacher` needs a reward such as 'ask:Is the reply polite?'")

    def teacher_options(self) -> dict[str, Any]:
        """Return the further keywords of `open_teacher`."""
        return {}

    @functools.cached_property
    def open_teacher(self) -> "Callable[[], Teacher] | None":
        """The function that loads the teacher, once, if there is one."""
        if self.teacher is None:
            return None
        from tfseqgen.teaching.opening import open_teacher

        return functools.cache(
            lambda: open_teacher(self.teacher, self.teacher_model, **self.teacher_options())
        )
