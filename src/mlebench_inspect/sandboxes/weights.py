"""The cache of pretrained models that every sandbox can read. It is a Hugging Face cache of its own."""

import os
import stat
from pathlib import Path

from platformdirs import user_cache_path

from mlebench_inspect.data.atomic import write_atomically
from mlebench_inspect.data.network import offline
from mlebench_inspect.errors import MlebenchError

DEFAULT_WEIGHTS = (
    "timm/resnet18.a1_in1k",
    "timm/resnet34.a1_in1k",
    "timm/resnet50.a1_in1k",
    "timm/efficientnet_b0.ra_in1k",
    "timm/efficientnet_b3.ra2_in1k",
    "timm/convnext_tiny.in12k_ft_in1k",
    "timm/vit_base_patch16_224.augreg2_in21k_ft_in1k",
    "distilbert/distilbert-base-uncased",
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "microsoft/deberta-v3-base",
    "sentence-transformers/all-MiniLM-L6-v2",
)

_COMPLETE = "complete"  # written last, so that an interrupted download is never offered to an agent
_OTHER_FORMATS = ["*.h5", "*.msgpack", "*.ot", "*.onnx", "*.onnx_data", "*.tflite", "*.gguf"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]


def weights_folder() -> Path:
    return Path(os.environ.get("MLEBENCH_WEIGHTS") or user_cache_path("mlebench") / "weights").expanduser().absolute()


def cached_weights() -> list[str]:
    return sorted(_name(marker.parent) for marker in weights_folder().glob(f"models--*/{_COMPLETE}"))


def size_in_bytes(name: str) -> int:
    return sum(path.stat().st_size for path in _folder(name).glob("snapshots/**/*") if path.is_file())


def pull(name: str) -> None:
    """Downloads one model's PyTorch weights, configuration and tokenizer, unless they are there."""
    import huggingface_hub as hub

    if (_folder(name) / _COMPLETE).exists():
        return
    if offline():
        raise MlebenchError(f"MLEBENCH_OFFLINE forbids downloading {name}. Unset it, or copy {weights_folder()} here.")
    try:
        files = hub.list_repo_files(name)
        pickles = ["*.bin", "*.pth", "*.pt"] if any(file.endswith(".safetensors") for file in files) else []
        ignored = [*_OTHER_FORMATS, *_OTHER_RUNTIMES, *pickles]
        snapshot = hub.snapshot_download(name, cache_dir=weights_folder(), ignore_patterns=ignored)
    except Exception as error:  # the client raises its own errors, its HTTP library's and the system's
        raise MlebenchError(
            f"Could not download {name}: {(str(error).strip() or repr(error)).splitlines()[0]}\n"
            "Give the model's full name on huggingface.co, such as timm/resnet50.a1_in1k. A gated one needs HF_TOKEN."
        ) from error
    write_atomically(_folder(name) / _COMPLETE, Path(snapshot).name)
    _open_to_all(weights_folder())


def _folder(name: str) -> Path:
    return weights_folder() / f"models--{name.replace('/', '--')}"


def _name(folder: Path) -> str:
    return folder.name.removeprefix("models--").replace("--", "/")


def _open_to_all(folder: Path) -> None:
    """The sandbox's user is not ours, and the umask may be strict."""
    for path in (folder, *folder.rglob("*")):
        status = path.lstat()
        if status.st_uid == os.geteuid() and not stat.S_ISLNK(status.st_mode):
            path.chmod(status.st_mode | (0o555 if path.is_dir() else 0o444))
