"""Keeping the seeds of a run apart on a server that answers the same request and sampling seed in the same way.

### Sampling seeds and cached replies

The seeds of a run are counted as independent draws, so two of Inspect's settings work differently in an attempt. Calls
outside an attempt, such as those of an audit's judge, keep both.

- `--cache`, or `cache` in a model's config or in a call, has no effect. Every request goes to the server, and no reply
  is stored. Otherwise a second shard would replay the first.
- With `--seed S`, seed n of the run sends `(S + (n - 1) * 1_000_000_009) % 2**31`, in whichever shard it runs. The same
  goes for `seed` in a model's config, in `extra_body` or in an outside agent's request. A model event in the log has
  `S` in its config, and the number that was sent in its request.

The same command with the same `--seed` sends the same seeds again, so add seeds with `-T first_seed`. Inspect's `hf`
provider takes `--seed` once, when it loads the model, so give each shard its own there. A seed or a cache of replies
that is set on your own server or proxy cannot be seen.
"""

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
