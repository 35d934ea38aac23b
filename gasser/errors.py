"""Errors that a user can fix. The command line prints them without a traceback."""


class GasserError(ValueError):
    """Its message names the cause and the fix."""


class SettingError(GasserError):
    """Its message starts with the invalid setting's name, so that a caller can turn `lr=` into `framework.lr=`."""


class PrunedError(Exception):
    """Raised to stop a search's trial early, when the pruner finds it unpromising."""
