"""The steps from which a competition makes up its `Hiding`."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from mlebench_inspect.data.revision import Revision
from mlebench_inspect.errors import PreparationError

Step = Callable[[Revision], None]

SHUFFLED = "The test items are shuffled among their ids, in a secret order."
UNLABELLED_SHARDS = "The test TFRecords keep only `image` and `image_name`."


@dataclass(frozen=True)
class Shuffle:
    """Deals the test items out among their own ids, in a secret order.

    The sample submission stays as it is, so the validator speaks of the ids that the agent sees. The host maps a
    submission back before it grades it. The competition's `submission` must be `Rows`, the id must be the sample's
    first column and name one row, and no rule of a valid file may depend on the item behind an id.

    Attributes:
        files: The names of an item's files, with `{id}` for its id. A name may lie in an archive, such as
            `public/test.zip::{id}.jpg`, if it follows that of the same file outside.
        tables: CSV files with a row for each test item. The ids stay in place, and the other columns move.
        others: Moves whatever else belongs to an item. It is given the old id of the item that each id now names.
    """

    files: Sequence[str] = ()
    tables: Sequence[str] = ()
    others: Callable[[Revision, Mapping[str, str]], None] | None = None

    def __call__(self, revision: Revision) -> None:
        column, old_ids = self._old_ids(revision)
        revision.rename_all(self._renamings(old_ids))
        for name in self.tables:
            _move_rows(revision, name, column, old_ids)
        if self.others:
            self.others(revision, old_ids)

    def move_answers(self, revision: Revision) -> None:
        """Have the answers follow their items, for a sealed edition.

        Args:
            revision: The seal's, in which the test items are shuffled.
        """
        _move_rows(revision, revision.out.answers_name, *self._old_ids(revision))

    def _old_ids(self, revision: Revision) -> tuple[str, dict[str, str]]:
        ids = revision.table(revision.out.sample_name, usecols=[0]).iloc[:, 0]
        if not ids.is_unique:
            raise PreparationError(f"Test items cannot be shuffled, since the sample repeats an id in {ids.name!r}.")
        return ids.name, dict(zip(ids, ids.iloc[revision.secret_order(ids)], strict=True))

    def _renamings(self, old_ids: Mapping[str, str]) -> dict[str, list[str]]:
        renamings: dict[str, list[str]] = {}
        for new, old in old_ids.items():
            for template in self.files:
                if "::" not in template:
                    new_names = renamings[template.format(id=old)] = []
                new_names.append(template.format(id=new))
        return renamings


def _move_rows(revision: Revision, name: str, column: str, old_ids: Mapping[str, str]) -> None:
    table = revision.table(name)
    moved = table.set_index(column, drop=False).loc[table[column].map(old_ids)]
    revision.out.table(name, moved.assign(**{column: table[column].to_numpy()}))


def drop_files(pattern: str) -> Step:
    """A step that leaves public files out.

    Args:
        pattern: A shell pattern for their names, such as `public/test/*.json`. `*` also matches `/`.
    """

    def step(revision: Revision) -> None:
        revision.drop(name for name in revision.names("public/") if fnmatchcase(name, pattern))

    return step


def drop_columns(table: str, columns: Sequence[str]) -> Step:
    """A step that leaves columns out of a CSV file.

    Args:
        table: The file, such as `public/test.csv`.
        columns: Their names.
    """

    def step(revision: Revision) -> None:
        revision.out.table(table, revision.table(table).drop(columns=list(columns)))

    return step


def keep_features(prefix: str, features: Sequence[str]) -> Step:
    """A step that leaves features out of the records of `.tfrec` files.

    Args:
        prefix: What the files' names start with, such as `public/tfrecords/test`.
        features: The only ones that stay.
    """

    def step(revision: Revision) -> None:
        from mlebench_inspect.data import tfrecords

        for name in revision.names(prefix, ".tfrec"):
            with (revision.base / name).open("rb") as labelled, revision.out.open(name) as shard:
                for example in tfrecords.records(labelled):
                    shard.write(tfrecords.framed(tfrecords.with_only(example, features)))

    return step


@dataclass(frozen=True)
class DropTwins:
    """Leaves out the training items that are twins of test items.

    Attributes:
        tested: Gives what each test item shares with its twins, such as the pixels of its answer.
        trained: Gives the same for each training item, with the names of its files.
    """

    tested: Callable[[Revision], Iterable[Hashable]]
    trained: Callable[[Revision], Iterable[tuple[Hashable, Sequence[str]]]]

    def __call__(self, revision: Revision) -> None:
        given_away = set(self.tested(revision))
        for content, names in self.trained(revision):
            if content in given_away:
                revision.drop(names)
