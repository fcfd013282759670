"""The cache of pretrained models that every sandbox can read. It is a Hugging Face cache of its own.

### Which pretrained weights an agent gets

- The agent is told only of models that its sandbox can load, and the log records the same list. `timm/…` needs PyTorch
  and timm, and any other model needs PyTorch and transformers. The `cpu` image therefore offers none.
- A run that needs weights and lacks them stops before any attempt. Where only a sandbox can show what it has, as on a
  cluster or with another provider's configuration, the attempts end as errors before any model call, and a retry takes
  them up. A retry of a run that began without weights goes on without them.
- A short name such as `bert-base-uncased` loads `google-bert/bert-base-uncased`, as it does online. This holds for the
  models of `albert`, `distilbert`, `FacebookAI`, `google-bert`, `google-t5`, `openai-community` and `xlnet`. Pull a
  model by its full name to get both.
- transformers 5 loads a model in the type in which it was saved. DeBERTa's is float16, in which AdamW's first step
  gives NaN. So where a cached model's configuration names float16 or no type, the agent's copy names float32. An
  explicit `dtype=` still wins. Quantized models, and models that the agent downloads itself, are left as they are.
- If `mlebench prepare` cannot download the default models, it names the missing ones, and leaves the data and its exit
  code as they are. It downloads none with `MLEBENCH_OFFLINE`, and Python's `prepare()` never does.
"""

import os
import shutil
import stat
from collections.abc import Collection, Iterable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect._util.network import offline
from mlebench_inspect.errors import MlebenchError

WEIGHTS_VARIABLE = "MLEBENCH_WEIGHTS"
"""The folder of the pretrained models that sandboxes read. By default `mlebench/weights` in your cache folder."""
WEIGHTS_AT = "/opt/weights"
"""Where a container has the cache."""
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

# These owners took over models that used to have none. Hugging Face redirects the old names, but only online.
_OWNERS_OF_SHORT_NAMES = ("albert", "distilbert", "FacebookAI", "google-bert", "google-t5", "openai-community", "xlnet")
_COMPLETE = "complete"  # written last, so that an interrupted download is never offered to an agent
_OTHER_FORMATS = ["*.h5", "*.msgpack", "*.ot", "*.onnx", "*.onnx_data", "*.tflite", "*.gguf"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]


class ModelRefusedError(MlebenchError):
    """The server answered, but did not give this model."""


def weights_folder() -> Path:
    """The cache's folder on the host, which may not exist yet."""
    return Path(os.environ.get(WEIGHTS_VARIABLE) or user_cache_path("mlebench") / "weights").expanduser().absolute()


def cached_weights() -> list[str]:
    """The names of the models whose download is complete."""
    return sorted(_name(marker.parent) for marker in weights_folder().glob(f"models--*/{_COMPLETE}"))


def short_names(names: Collection[str]) -> dict[str, str]:
    """Maps names such as `bert-base-uncased` to those of `names` that they stand for."""
    parts = (name.partition("/") for name in names)
    return {
        short: f"{owner}/{short}"
        for owner, _, short in parts
        if short and owner in _OWNERS_OF_SHORT_NAMES and short not in names
    }


def loadable(names: Iterable[str], packages: Collection[str]) -> list[str]:
    """Those of the models `names` that a sandbox with the Python distributions `packages` can load."""
    if "torch" not in packages:
        return []
    return [name for name in names if _library(name) in packages]


def lacks_weights(names: Iterable[str], packages: Collection[str]) -> bool:
    """Whether a sandbox with `packages` could load pretrained models, but none of the models `names`."""
    return bool(loadable(DEFAULT_WEIGHTS, packages)) and not loadable(names, packages)


def size_in_bytes(name: str) -> int:
    """The size of a cached model's files."""
    return sum(path.stat().st_size for path in _folder(_full_name(name)).glob("snapshots/**/*") if path.is_file())


def pull(name: str) -> None:
    """Downloads one model's PyTorch weights, configuration and tokenizer, unless they are there."""
    import huggingface_hub as hub
    from huggingface_hub.errors import HfHubHTTPError

    if _full_name(name) in cached_weights():
        return
    if offline():
        raise MlebenchError(f"MLEBENCH_OFFLINE forbids downloading {name}. Unset it, or copy {weights_folder()} here.")
    try:
        files = hub.list_repo_files(name)
        pickles = ["*.bin", "*.pth", "*.pt"] if any(file.endswith(".safetensors") for file in files) else []
        ignored = [*_OTHER_FORMATS, *_OTHER_RUNTIMES, *pickles]
        with _lock():
            snapshot = hub.snapshot_download(name, cache_dir=weights_folder(), ignore_patterns=ignored)
            write_atomically(_folder(name) / _COMPLETE, Path(snapshot).name)
            _open_to_all(weights_folder())
    except Exception as error:  # the client raises its own errors, its HTTP library's and the system's
        kind = ModelRefusedError if isinstance(error, HfHubHTTPError) else MlebenchError
        raise kind(
            f"Could not download {name}: {(str(error).strip() or repr(error)).splitlines()[0]}\n"
            "Give the model's full name on huggingface.co, such as timm/resnet50.a1_in1k. A gated one needs HF_TOKEN."
        ) from error


def remove(names: Iterable[str]) -> int:
    """Deletes the models `names`, complete or not, and every stored file that no remaining model uses.

    Returns the number of bytes freed. If one of the names is not in the cache, nothing is deleted.
    """
    cache = weights_folder()
    folders = {_name(folder): folder for folder in cache.glob("models--*")}
    full_names = [_full_name(name) if name not in folders else name for name in names]
    unknown = [name for name in full_names if name not in folders]
    if unknown:
        raise MlebenchError(
            f"Not in {cache}: {', '.join(unknown)}. Nothing was removed. `mlebench weights list` shows the names."
        )
    if not cache.is_dir():
        return 0
    try:
        with _lock():
            before = _stored_bytes(cache)
            for folder in {folders[name] for name in full_names}:
                if folder.is_symlink():
                    folder.unlink()
                else:
                    (folder / _COMPLETE).unlink(missing_ok=True)
                    shutil.rmtree(folder)
            _remove_unused_blobs(cache)
            return before - _stored_bytes(cache)
    except OSError as error:
        raise MlebenchError(f"Could not free the space in {cache}: {error}. Fix that, and run this again.") from error


def _remove_unused_blobs(cache: Path) -> None:
    """huggingface_hub 2 keeps large files in one `blobs` folder for all models, whose own folders only link to it."""
    used = {path.resolve() for path in cache.glob("*--*/blobs/*")}
    for blob in cache.glob("blobs/??/" + "[0-9a-f]" * 64):
        if blob.resolve() not in used:
            blob.unlink()
            blob.with_suffix(".refs").unlink(missing_ok=True)


def _stored_bytes(cache: Path) -> int:
    return sum(path.stat().st_size for path in cache.rglob("*") if path.is_file() and not path.is_symlink())


def _lock() -> FileLock:
    """Keeps a removal from taking a file that a download has stored but not yet linked."""
    return FileLock(weights_folder() / ".locks" / "mlebench.lock", mode=0o666)


def _library(name: str) -> str:
    """The one that loads the model."""
    return "timm" if name.startswith("timm/") else "transformers"


def _full_name(name: str) -> str:
    return short_names(cached_weights()).get(name, name)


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
