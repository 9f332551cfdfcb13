from typing import Any, Self


class ReadyReward:
    """The base of the rewards whose public attributes are their arguments, so they can be saved."""

    needs_references = False

    def get_config(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)
