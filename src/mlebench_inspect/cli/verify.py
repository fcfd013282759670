"""`mlebench verify`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from mlebench_inspect._util.disk import explaining_disk_faults
from mlebench_inspect.benchmark.agent_data import AgentData
from mlebench_inspect.benchmark.checks import check
from mlebench_inspect.benchmark.prepared import EDITIONS, Prepared, data_folder, locate, locked, with_folders
from mlebench_inspect.cli.grading_options import data_dir_option
from mlebench_inspect.cli.progress import say
from mlebench_inspect.cli.selection import selection_options
from mlebench_inspect.errors import DamagedDataError, MlebenchError, NotPreparedError

_NAMES_SHOWN = 20


@click.command("verify")
@selection_options
@data_dir_option
def command(names: list[str] | None, data_dir: Path | None) -> None:
    """Read every prepared file and compare it with its checksum. By default, in every competition that is there.

    It names the files that are missing, changed or added, and the exit code is then 1. A folder that the reference
    prepared is adopted if it is complete and its tables have the published MD5s.
    """
    folder = data_folder(data_dir)
    names = names or [each.competition.id for each in with_folders(folder) if each.root.is_dir()]
    if not names:
        raise NotPreparedError(f"Nothing is prepared in {folder}. Run `mlebench prepare`, or pass --data-dir.")
    failed = []
    wanted = dict(_editions(names, data_dir))
    for label, prepared in wanted.items():
        try:
            say(f"{label}: {_verdict(prepared)}")
        except MlebenchError as error:
            failed.append(label)
            say(f"{label}: FAILED. {error}")
    if failed:
        raise DamagedDataError(f"{len(failed)} of {len(wanted)} failed: {', '.join(failed)}")


def _editions(names: list[str], data_dir: Path | None) -> Iterator[tuple[str, Prepared]]:
    for name in names:
        default = locate(name, data_dir)
        yield name, default
        for edition, folder in EDITIONS.items():
            if edition != default.edition and (default.home / folder).is_dir():
                yield f"{name} ({edition})", default.in_edition(edition)


def _verify_copy(data: AgentData) -> None:
    found = data.findings(deep=True)
    if found.damaged or found.unexpected:
        data.discard()
        raise data.prepared.damaged(f"The agents' copy in {data.root} has changed. {found.describe(_NAMES_SHOWN)}")


def _verdict(prepared: Prepared) -> str:
    if not prepared.root.is_dir():
        prepared.require()
    with explaining_disk_faults(prepared.home), locked(prepared.home):
        found = check(prepared, deep=True)
    prepared = replace(prepared)
    if found.damaged or not found.has_manifest:
        raise prepared.damaged(found.describe(_NAMES_SHOWN))
    if found.unexpected:
        raise DamagedDataError(f"{found.describe(_NAMES_SHOWN)} Move what was added out of {prepared.root}.")
    _verify_copy(AgentData(prepared))
    if found.unlike_reference:
        return f"unchanged since it was prepared, but unverified. {found.describe(_NAMES_SHOWN)}"
    return f"{'adopted' if found.adopted else 'ok'}, fingerprint {prepared.fingerprint}"
