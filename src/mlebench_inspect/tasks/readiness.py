"""Whether this machine has the data and the weights that a task needs."""

import logging
import shlex

from mlebench_inspect.benchmark.prepared import Prepared, data_folder
from mlebench_inspect.errors import NotPreparedError
from mlebench_inspect.sandboxes import SandboxSettings
from mlebench_inspect.sandboxes.weights import cached_weights

_LINE = 76

logger = logging.getLogger(__name__)


def check_prepared(data: list[Prepared], split: str | None) -> None:
    """Stop if nothing is prepared, and warn if something is not. `split` is given if `data` is all of one."""
    missing = [prepared for prepared in data if not prepared.exists]
    if not missing:
        return
    sizes = [prepared.entry.size_gb for prepared in missing if prepared.entry.size_gb]
    size = f"{'' if len(sizes) == len(missing) else 'over '}{_gigabytes(sum(sizes))} to download" if sizes else None
    remedy = f"An eval never downloads data. Run this first ({size or 'its size is not published'}):"
    remedy += f"\n\n{_prepare_command(missing, split)}\n"
    if len(missing) == len(data):
        raise NotPreparedError(f"None of these competitions is prepared in {missing[0].home.parent}.\n{remedy}")
    logger.warning(f"{len(missing)} of {len(data)} competitions are not prepared, and will end as errors. {remedy}")


def check_weights(data: list[Prepared], settings: SandboxSettings) -> None:
    images = [each.entry.id for each in data if each.entry.from_kaggle and _has_images(each.entry.category)]
    if images and not settings.network and not cached_weights():
        more = f" and {len(images) - 1} more image competitions" if images[1:] else ""
        logger.warning(
            f"The agent will have neither pretrained weights nor a network for {images[0]}{more}. "
            "Run `mlebench weights pull`, or pass -T network=true."
        )


def _prepare_command(missing: list[Prepared], split: str | None) -> str:
    """With continuation lines, since Inspect would otherwise wrap it into something that cannot be pasted."""
    first = missing[0]
    options = [["--split", split]] if split else [["-c", prepared.entry.id] for prepared in missing]
    options += [["--data-dir", str(first.home.parent)]] if first.home.parent != data_folder() else []
    options += [["--edition", first.edition]] if first.edition != "default" else []
    lines = ["  mlebench prepare"]
    for option in map(shlex.join, options):
        if len(lines[-1]) + len(option) >= _LINE:
            lines.append("   ")
        lines[-1] += f" {option}"
    return " \\\n".join(lines)


def _gigabytes(size: float) -> str:
    return f"{size:,.0f} GB" if size >= 10 else f"{size:.2g} GB" if size >= 1 else f"{max(size * 1000, 1):.0f} MB"


def _has_images(category: str) -> bool:
    return any(word in category.lower() for word in ("image", "object detection", "video"))
