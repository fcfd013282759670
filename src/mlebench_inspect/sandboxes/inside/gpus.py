"""Reports, as JSON, the GPUs that CUDA finds, or whether PyTorch can compute on them."""

from __future__ import annotations

import contextlib
import ctypes
import json
import subprocess
import sys

_OUT_OF_MEMORY = 2


def models() -> str | None:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        return ", ".join(sorted(set(subprocess.check_output(query, text=True, timeout=60).splitlines()))) or None
    return None


def count(named: bool) -> dict:
    """Asks the driver as a training run would. nvidia-smi can list a GPU that CUDA cannot use."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return {"count": 0, "detail": "the driver's library libcuda.so.1 is missing"}
    found = ctypes.c_int()
    code = driver.cuInit(0)
    if not code:
        code = driver.cuDeviceGetCount(ctypes.byref(found))
    if code:
        return {"count": 0, "detail": f"CUDA fails with error {code}", "starved": code == _OUT_OF_MEMORY}
    return {"count": found.value, "detail": f"CUDA finds {found.value}", "model": models() if named else None}


def compute(gpus: int) -> dict:
    """The driver counts a card for which this PyTorch has no kernels. Only running one tells."""
    try:
        import torch
    except Exception:  # the agent will see that for itself, and may use another library
        return {}
    if not torch.version.cuda:
        return {"cpu_only": torch.__version__}
    try:
        for index in range(gpus):
            (torch.ones(8, device=f"cuda:{index}") * 2).sum().item()
    except Exception as error:
        build = f"PyTorch {torch.__version__} for CUDA {torch.version.cuda}"
        with contextlib.suppress(Exception):
            card = "{}, sm_{}{}".format(torch.cuda.get_device_name(index), *torch.cuda.get_device_capability(index))
            build += f" has kernels for {' '.join(torch.cuda.get_arch_list())}, and the card is {card}"
        return {"problem": f"{(str(error).strip() or repr(error)).splitlines()[0]} ({build})"}
    return {}


if __name__ == "__main__":
    arguments = json.loads(sys.argv[1])
    print(json.dumps(globals()[arguments.pop("check")](**arguments)))
