"""The errors that a user can act on. Each message names the cause and the next step."""


class MlebenchError(Exception):
    """The command line prints this without a traceback."""


class UnknownCompetitionError(MlebenchError, ValueError):
    """No competition or split has that name."""


class NotPreparedError(MlebenchError):
    """The competition's data is not on this machine."""


class BadDownloadError(MlebenchError):
    """The archive is damaged, unsafe, or not the one that Kaggle serves."""


class PreparationError(MlebenchError):
    """A sound download did not become the expected files."""


class DamagedDataError(MlebenchError):
    """Prepared data has changed since it was prepared. Never the submission's fault."""


class InvalidSubmissionError(MlebenchError):
    """The submission breaks a rule. Agents read the message, so it must not reveal an answer."""


class DownloadError(MlebenchError):
    """Something could not be fetched."""


class CredentialsError(DownloadError):
    """Kaggle does not know who is asking."""


class RulesNotAcceptedError(DownloadError):
    """The Kaggle account has not joined the competition."""


class DiskError(MlebenchError):
    """The disk is full, or a folder cannot be used."""


class SandboxError(MlebenchError):
    """The sandbox cannot be made as it was asked for, or has failed. Never the agent's fault."""


class SandboxDiskFullError(SandboxError):
    """There is no room left to write in the sandbox."""


class DifferentDownloadError(BadDownloadError):
    """The archive is readable, but not the one that the reference used."""


class PluginError(UnknownCompetitionError):
    """A plug-in declares that name, but it clashes with another or is not valid."""


class CompetitionCheckError(MlebenchError, AssertionError):
    """A competition fails `check_competition`.

    Args:
        competition_id: The competition that was checked.
        failures: What is wrong, by the name of each check.
    """

    def __init__(self, competition_id: str, failures: dict[str, str]) -> None:
        super().__init__(competition_id, failures)
        self.competition_id, self.failures = competition_id, failures

    def __str__(self) -> str:
        lines = (f"\n- {check}: {problem}" for check, problem in self.failures.items())
        return f"{self.competition_id} fails these checks:{''.join(lines)}"
