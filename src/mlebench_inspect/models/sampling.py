"""Keeping the seeds of a run apart on a server that answers the same request and sampling seed in the same way."""

from inspect_ai.model import GenerateConfig

_RANGE = 2**31  # Some servers take no more than a signed 32-bit number.
_STRIDE = 1_000_000_009  # Odd, so no two seeds of a run meet; large, so `--seed 1` and `--seed 2` share no draw.


def with_own_seed(config: GenerateConfig, run_seed: int) -> GenerateConfig:
    """The config, with any sampling seed in it made that of one seed of the run. Seed 1 keeps what was given."""
    if run_seed == 1:
        return config
    config = config.model_copy()
    if config.seed is not None:
        config.seed = _shifted(config.seed, run_seed)
    if config.extra_body and isinstance(config.extra_body.get("seed"), int):
        config.extra_body = config.extra_body | {"seed": _shifted(config.extra_body["seed"], run_seed)}
    return config


def _shifted(given: int, run_seed: int) -> int:
    return (given + (run_seed - 1) * _STRIDE) % _RANGE
