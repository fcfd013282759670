"""Making a private competition's folder, which appears whole or not at all."""

import secrets
import shlex
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from mlebench_inspect._util.reading import read_text
from mlebench_inspect.benchmark.brief import write_brief
from mlebench_inspect.benchmark.catalog import find, split_names
from mlebench_inspect.benchmark.custom import values
from mlebench_inspect.benchmark.custom.division import divide
from mlebench_inspect.benchmark.custom.folder import ANSWERS, SAMPLE, Definition, load
from mlebench_inspect.benchmark.custom.goals import GOALS
from mlebench_inspect.benchmark.custom.ids import new_ids, own_id_column
from mlebench_inspect.benchmark.custom.leaks import LeakFinder
from mlebench_inspect.benchmark.custom.memory import explaining_lack_of_memory
from mlebench_inspect.benchmark.custom.settings import TableSettings
from mlebench_inspect.benchmark.custom.shuffling import Shuffler
from mlebench_inspect.benchmark.custom.sources import Source, read_source
from mlebench_inspect.benchmark.custom.target import Target, read_target
from mlebench_inspect.benchmark.custom.text_table import Notify
from mlebench_inspect.benchmark.custom.thresholds import pool_leaderboard, stated_leaderboard
from mlebench_inspect.benchmark.custom.twins import first_twins
from mlebench_inspect.competitions.definition import Competition
from mlebench_inspect.competitions.plugins import NAME
from mlebench_inspect.data.manifest import Manifest, fingerprint, new_checksum
from mlebench_inspect.data.output import Output
from mlebench_inspect.errors import MlebenchError

MAX_DESCRIPTION_BYTES = 1 << 20
"""The file of `mlebench new --description`."""


@dataclass(frozen=True)
class _Parts:
    source: Source
    target: Target
    ids: pd.Series
    features: pd.DataFrame
    train: pd.Index
    test: pd.Index
    leaks: list[str]


def create(settings: TableSettings, folder: Path, notify: Notify) -> Competition:
    """Write a competition to `folder`, whose name becomes its id. `notify` hears notes and warnings."""
    with explaining_lack_of_memory(settings.source):
        return _create(settings, folder.expanduser().absolute(), notify)


def _create(settings: TableSettings, folder: Path, notify: Notify) -> Competition:
    _check_request(settings, folder)
    board, introduction = stated_leaderboard(settings, notify), _introduction(settings)
    parts = _divided(read_source(settings, notify), settings, notify)
    if board is None:
        notify("Training the pool of 40 ordinary models for the medal table.")
        train, test = parts.features.loc[parts.train], parts.features.loc[parts.test]
        board = pool_leaderboard(train, test, parts.source.files, parts.target)
    definition = Definition(
        title=settings.title or folder.name,
        category=_category(parts),
        brief=introduction + _task(parts, settings),
        metric=parts.target.metric,
        form=parts.target.form,
        id_column=str(parts.ids.name),
        targets=parts.target.columns,
        leaderboard=asdict(board),
        leaks=parts.leaks,
        made_with=asdict(settings),
    )
    staging = folder.with_name(f".{folder.name}.{secrets.token_hex(4)}")
    try:
        _write(staging, folder.name, definition, parts)
        staging.rename(folder)
    except OSError as error:
        raise MlebenchError(f"Could not write {folder} ({error.strerror}). Choose another --out.") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return load(folder)


def _check_request(settings: TableSettings, folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise MlebenchError(f"{folder} exists already, and is left as it is. Choose another --out.")
    if find(folder.name) or folder.name in (*split_names(), "all") or not NAME.fullmatch(folder.name):
        raise MlebenchError(
            f"{folder.name!r} cannot be a competition's id. Give --out a folder whose name is new, and is made of "
            "letters, digits, dots, hyphens and underscores."
        )
    if (settings.split in ("grouped", "time")) != (settings.by is not None):
        raise MlebenchError("--by COLUMN goes with --split grouped and --split time, and both need it.")
    if settings.thresholds and settings.leaderboard:
        raise MlebenchError("Give --thresholds or --leaderboard, not both.")


def _introduction(settings: TableSettings) -> str:
    if settings.description is None:
        return ""
    path = Path(settings.description)
    too_large = f"{path} is over 1 MiB, too long for a prompt. Shorten it."
    return read_text(path, MAX_DESCRIPTION_BYTES, too_large).strip() + "\n\n"


def _divided(source: Source, settings: TableSettings, notify: Notify) -> _Parts:
    name = source.column(settings.target)
    if name in source.files:
        raise MlebenchError(f"Column {name!r} holds files, which cannot be the target.")
    target = read_target(source.table[name], settings, notify)
    table = source.table.loc[target.labels.index]
    by_name = source.column(settings.by) if settings.by else None
    by = table[by_name] if by_name else None
    dropped, kept = set(map(source.column, settings.drop)), set(map(source.column, settings.keep))
    if both := sorted(dropped & kept):
        raise MlebenchError(f"Column {both[0]!r} is given to both --drop and --keep. Choose one.")
    shown = table.drop(columns=[name, *dropped])
    own_id = own_id_column(shown, source.column(settings.id_column) if settings.id_column else None)
    features = shown[[each for each in shown if each != own_id]]
    if features.columns.empty:
        raise MlebenchError("No column is left to predict from. The table needs more than an id and a target.")

    files = [each for each in features if each in source.files]
    content = _content(table.drop(columns=name), source, files)
    twins = first_twins(content[features.columns], files, target.labels, by_name)
    train, test = divide(target.labels, by, twins, Shuffler(content, target.labels, settings.seed), settings, notify)
    _check_classes(target, train, test, notify)

    finder = LeakFinder(target.labels, table[name], train, test, by)
    found = {each: finder.leak(features[each]) for each in features if each not in files}
    ids = new_ids(train.append(test), taken={*features.columns, name, *target.columns})
    if own_id is not None:
        chosen = settings.id_column is not None or own_id in (*kept, by_name)
        if chosen:
            found[own_id] = finder.leak(shown[own_id], is_id=True)
        if chosen or not finder.hints(shown[own_id]):
            ids = shown[own_id]
        else:
            notify(f"Column {own_id!r} says something about the target, so the rows get new numbers in its place.")
    leaks = _kept_leaks({each: leak for each, leak in found.items() if leak}, kept, settings, own_id, notify)
    return _Parts(source, target, ids, features, train, test, leaks)


def _content(table: pd.DataFrame, source: Source, files: list[str]) -> pd.DataFrame:
    """The cells in a form that can be compared, with a checksum in place of each file."""
    content = table.apply(values.comparable)
    for name in files:
        content[name] = [new_checksum(source.files[name](row)[1]).hexdigest() for row in table.index]
    return content


def _check_classes(target: Target, train: pd.Index, test: pd.Index, notify: Notify) -> None:
    if GOALS[target.metric].regression:
        return
    for side, rows in (("train", train), ("test", test)):
        if target.labels.loc[rows].nunique() < 2:
            raise MlebenchError(f"All the {side} rows have one class. Try --split stratified or more rows.")
    if unseen := set(target.labels.loc[test]) - set(target.labels.loc[train]):
        notify(f"Warning: {len(unseen)} class(es) occur only among the test rows. Try --split stratified.")


def _kept_leaks(
    found: dict[str, str], kept: set[str], settings: TableSettings, own_id: str | None, notify: Notify
) -> list[str]:
    """The leaks that the user keeps. Any other in `found`, which has a sentence for each column, is an error."""
    refused = [name for name in found if name not in kept]
    if refused:
        drop, keep = (shlex.join(word for name in refused for word in (flag, name)) for flag in ("--drop", "--keep"))
        if settings.id_column and own_id in refused:
            drop += " and no --id-column"
        sentences = "\n".join(found[name] for name in refused)
        raise MlebenchError(
            f"{sentences}\nRun again with {drop}. If agents are meant to have this, pass {keep}: "
            "the competition is then flagged as having a leak."
        )
    for leak in found.values():
        notify(f"Warning: {leak} It is kept, and flagged as a known leak.")
    return list(found.values())


def _category(parts: _Parts) -> str:
    if not parts.features.columns.intersection(list(parts.source.files)).empty:
        return "Image (Other)" if GOALS[parts.target.metric].regression else "Image Classification"
    return "Tabular"


def _task(parts: _Parts, settings: TableSettings) -> str:
    sentences = [
        f"`train.csv` has {len(parts.train):,} labelled rows.",
        f"For each of the {len(parts.test):,} rows of `test.csv`, {parts.target.request}.",
        *(f"`{name}` is the path of a row's file." for name in parts.source.files if name in parts.features),
    ]
    if settings.by is not None:
        by = parts.source.column(settings.by)
        sentences.append(
            f"By `{by}`, the test rows are later than the train rows."
            if settings.split == "time"
            else f"No `{by}` of the test rows occurs among the train rows."
        )
    return " ".join(sentences)


def _write(folder: Path, competition_id: str, definition: Definition, parts: _Parts) -> None:
    root = folder / "prepared"
    out = Output(root, folder, ANSWERS, SAMPLE)
    for side, rows in (("train", parts.train), ("test", parts.test)):
        table = parts.ids.loc[rows].to_frame().join(parts.features)
        for number, name in enumerate(name for name in parts.source.files if name in table):
            table[name] = _write_files(out, f"{side}{f'_{number + 1}' if number else ''}", parts, name, rows)
        out.table(f"public/{side}.csv", table.join(parts.target.labels) if side == "train" else table)
    tested = parts.ids.loc[parts.test].to_frame()
    out.answers(tested.join(parts.target.answers(parts.test)))
    out.sample(tested.join(pd.DataFrame(parts.target.constants(parts.train), index=parts.test)))
    files = out.finish(None)
    brief = write_brief(definition.competition(competition_id), root)
    out.write("public/description.md", brief)
    Manifest(competition_id, 1, "default", fingerprint(files), True, files[ANSWERS].checksum).write(root, files)
    definition.write(folder)


def _write_files(out: Output, folder: str, parts: _Parts, column: str, rows: pd.Index) -> list[str]:
    """Files get new names, because the old ones often tell the label."""
    names = []
    for number, row in enumerate(rows, 1):
        suffix, content = parts.source.files[column](row)
        names.append(f"{folder}/{number}{suffix if suffix[1:].isalnum() else ''}")
        out.write(f"public/{names[-1]}", content)
    return names
