"""The ways a command can end early. Each carries its exit status."""


class Stop(Exception):
    """An ending whose message says it all, so that the user needs no traceback."""

    exit_status: int


class BadInput(Stop, ValueError):
    """The request cannot be met. The message names the cause and the mend."""

    exit_status = 2


class RunFailed(Stop, RuntimeError):
    """Training cannot go on. The last good checkpoint is intact."""

    exit_status = 1


class Interrupted(Stop):
    """The user stopped the run, and it was saved."""

    exit_status = 130
