"""Stopping a run whose model cannot be used at all, before each of its attempts sets up a sandbox to find that out."""

import logging

from inspect_ai.model import Model, get_model, model_roles

logger = logging.getLogger(__name__)


class ModelAccess:
    """What the attempts of one launch have learnt about its models."""

    def __init__(self) -> None:
        self._denials: dict[str, str | None] = {}
        """For each model, the server's words if it refuses that model, or `None` once the model has answered."""

    def answered(self, model: Model) -> None:
        self._denials[_key(model)] = None

    def denied(self, model: Model, words: str) -> None:
        """The server has refused the key, or does not know the model."""
        of_the_run = model.role in model_roles() or str(model) == str(get_model())  # A solver may try its own too.
        if of_the_run and _key(model) not in self._denials:
            reason = (
                f"{words}\nThis model has never answered, so no further attempt is started. Check its name and key "
                "with `mlebench doctor --model`, then retry the run."
            )
            self._denials[_key(model)] = reason
            logger.warning(reason)

    def denial(self) -> str | None:
        """Why no further attempt should start, if none should."""
        return next(filter(None, self._denials.values()), None)


def _key(model: Model) -> str:
    return f"{model} at {model.api.base_url}"
