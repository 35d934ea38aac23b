"""Errors that a user can fix. The command line prints them without a traceback."""


class GasserError(ValueError):
    """Its message names the cause and the fix."""


class SettingError(GasserError):
    """An invalid setting. The message starts with its name, so that a caller can prefix the group: `framework.lr=`."""


class PrunedError(Exception):
    """Raised to stop a search's trial early, when the pruner finds it unpromising."""
