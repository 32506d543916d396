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


class Diverged(RunFailed):
    def __str__(self) -> str:
        return f"Training diverged: {self.args[0]}. Try a lower --learning_rate."


class Interrupted(Stop):
    """The user stopped the run, and it was saved."""

    exit_status = 130
