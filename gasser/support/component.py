"""What the parts of a job may say about themselves."""

from typing import ClassVar


class Component:
    # Whether its work can be replayed as a CUDA graph: fixed shapes, no state in Python, no wait for the host.
    capturable: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Not inherited, since a subclass may break any of those conditions.
        cls.capturable = vars(cls).get("capturable", False)

    def unused(self) -> dict[str, str]:
        """The config keys, or whole groups, that have no effect beside this component, each with the reason."""
        return {}
