"""The base class of a job's configurable components, such as frameworks, encoders and augmentations."""

from typing import ClassVar


class Component:
    # Whether its work can be replayed as a CUDA graph: fixed shapes, no Python state and no host synchronisation.
    capturable: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Not inherited, since a subclass may break any of those conditions.
        cls.capturable = vars(cls).get("capturable", False)

    def unused(self) -> dict[str, str]:
        """Returns {config key or group: reason} for the settings that have no effect with this component."""
        return {}
