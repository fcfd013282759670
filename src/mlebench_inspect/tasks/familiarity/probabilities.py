"""The probability that a model gives to each token of a text, with no chat template around it.

### How familiarity is measured

A document's familiarity is the mean probability that the model gives to each of its tokens but the first, given those
before it. A competition's is the mean over its description and its posts. The paper samples up to 1,000 positions of a
document, and we take them all.

- `hf/NAME` runs in this process, and needs the `familiarity` extra (PyTorch and Transformers). A long document is read
  in windows that overlap by half.
- `vllm-completions/NAME` and `openai-api-completions/SERVICE/NAME` need a server that returns `prompt_logprobs`. A long
  document is sent in separate pieces of twice `window` characters.
- Chat APIs give no probabilities for a prompt as it stands, and are rejected.

`mlebench report` sets the values against each competition's mean percentile, with Pearson's r and p. It uses medal
rates instead for a run in which a score has no percentile. The paper scales scores between the sample submission and
the gold threshold.
"""

import math
import threading
from collections.abc import Iterator

from anyio.to_thread import run_sync
from inspect_ai.model import GenerateConfig, Model, ModelName

from mlebench_inspect._inspect.models import loaded_network
from mlebench_inspect.errors import MlebenchError

SERVED = ("vllm-completions", "openai-api-completions")
CHARACTERS_PER_TOKEN = 2
"""Too few for nearly any text, since a served model's tokenizer is not at hand."""
_HOW = f"Use --model hf/NAME, or a server that returns prompt_logprobs through {' or '.join(SERVED)}."

_one_at_a_time = threading.Lock()


async def token_probabilities(model: Model, text: str, window: int) -> list[float]:
    """Of every token but the first, which has nothing before it."""
    provider = ModelName(model).api
    if provider == "hf":
        return await run_sync(_local, model, text, window)
    if provider not in SERVED:
        raise MlebenchError(f"{model} does not give the probabilities of a text as it stands. {_HOW}")
    probabilities = []
    step = window * CHARACTERS_PER_TOKEN
    for start in range(0, len(text), step):
        piece = text[start : start + step]
        output = await model.generate(piece, config=GenerateConfig(prompt_logprobs=1, max_tokens=1))
        if not output.empty and output.stop_reason == "model_length" and not output.choices[0].prompt_logprobs:
            raise MlebenchError(f"The text overflows the context of {model}. Pass a smaller -T window.")
        found = None if output.empty else output.choices[0].prompt_logprobs
        if found is None and len(piece.split()) > 1:  # A last piece of one token has none.
            raise MlebenchError(f"The server of {model} returned no prompt_logprobs. {_HOW}")
        if found:
            probabilities += [math.exp(token.logprob) for token in found.content]
    return probabilities


def windows(tokens: int, window: int) -> Iterator[tuple[int, int, int]]:
    """The start, the first token to count and the end of each. Later ones begin with half a window of context."""
    counted = 1
    while counted < tokens:
        start = 0 if counted == 1 else counted - window // 2
        end = min(start + window, tokens)
        yield start, counted, end
        counted = end


def _local(model: Model, text: str, window: int) -> list[float]:
    """Inspect's `hf` provider has loaded the model, but gives no probabilities for a prompt."""
    import torch

    probabilities: list[float] = []
    with _one_at_a_time, torch.inference_mode():
        network, tokenizer = loaded_network(model)
        ids = tokenizer(text, return_tensors="pt", verbose=False).input_ids[0].to(network.device)
        window = min(window, getattr(network.config, "max_position_embeddings", None) or window)
        for start, first, end in windows(len(ids), window):
            logits = network(ids[None, start:end]).logits[0, first - start - 1 : -1].float()
            losses = torch.nn.functional.cross_entropy(logits, ids[first:end], reduction="none")
            probabilities += losses.neg().exp().tolist()
    return probabilities
