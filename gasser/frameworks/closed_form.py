"""What the frameworks share that have no network and no epochs."""

from abc import ABC

from gasser.frameworks.base import Framework


class ClosedForm(Framework, ABC):
    augmented = False

    def unused(self) -> dict[str, str]:
        return {"encoder": "this framework has no network", "batches": "nothing is trained in steps"}
