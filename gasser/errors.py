"""Errors that a user can fix. The command line prints them without a traceback."""


class GasserError(ValueError):
    """Its message names the cause and the fix."""


class SettingError(GasserError):
    """Its message starts with a constructor's argument, so that the config group can go in front."""


class PrunedError(Exception):
    """A search has no use for the rest of this job."""
