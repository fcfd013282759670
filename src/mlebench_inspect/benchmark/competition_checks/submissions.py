"""Trying a competition's rules and metric on submissions that are made from its sample and its answers."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from mlebench_inspect.benchmark.grade import Report, grade_prepared
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.errors import InvalidSubmissionError
from mlebench_inspect.grading.rules import Rows
from mlebench_inspect.grading.tables import answers_file, submission_file

GOLD_SUBMISSION = "private/gold_submission.csv"
_ODD_CELLS = ("", "no such value", "-1", "0.5", "1e9")
_HOW_TO_GIVE_PERFECT = (
    f"Write the right submission as {GOLD_SUBMISSION}, or give the competition a `perfect_submission`."
)


def read_cells(source: Path | IO[bytes], **options: Any) -> pd.DataFrame:
    """Every cell as the text that it is."""
    return pd.read_csv(source, dtype=object, na_filter=False, encoding_errors="replace", **options)


class Submissions:
    """Each `*_problem` method gives what is wrong, or `None`."""

    def __init__(self, prepared: Prepared, scratch: Path) -> None:
        self._prepared, self._scratch = prepared, scratch
        self.sample = read_cells(prepared.sample_submission)
        self.answers = read_cells(prepared.answers) if prepared.answers.suffix == ".csv" else pd.DataFrame()
        """Empty where they are not a CSV table."""
        if isinstance(rules := prepared.competition.submission, Rows):
            self.id, others = rules.id, list(rules.targets)
        else:
            self.id, *others = (name for name in self.sample if not name.startswith("Unnamed: "))
        self.targets = [name for name in others if not self._is_key(name)] or others
        self.perfect = self._perfect()
        self.truth = self._truth()
        """The right targets by id, if they are known."""

    def _truth(self) -> pd.DataFrame | None:
        for table in (self.answers, self.perfect):
            if table is not None and {self.id, *self.targets} <= set(table):
                return table.set_index(self.id)[self.targets]
        return None

    def _is_key(self, column: str) -> bool:
        """Whether the column helps to name a row: the sample has it as the answers do, and it may not be changed."""
        return self._is_in_sample(column) and self._graded(_moved(self.sample, [column], 1)).status == "invalid"

    def _is_in_sample(self, column: str) -> bool:
        return column in self.answers and column in self.sample and self.answers[column].equals(self.sample[column])

    def _perfect(self) -> pd.DataFrame | None:
        if convert := self._prepared.competition.perfect_submission:
            return read_cells(self._written(convert(self.answers.copy())))
        if (gold := self._prepared.root / GOLD_SUBMISSION).is_file():
            return read_cells(gold)
        if not {self.id, *self.targets} <= set(self.answers):
            return None
        scored = self.answers[[name for name in self.sample if name in self.answers]]
        if len(self.sample) <= len(scored):
            return scored
        # Only some of the rows that are asked for are scored.
        return pd.concat([scored, self.sample.loc[~self.sample[self.id].isin(scored[self.id]), scored.columns]])

    def sample_problem(self) -> str | None:
        report = grade_prepared(self._prepared.sample_submission, self._prepared)
        return report.error and f"The sample submission is not graded. {report.error}"

    def ranking_problem(self) -> str | None:
        if self.perfect is None:
            return f"The answers lack columns of the submission. {_HOW_TO_GIVE_PERFECT}"
        best = self._graded(self.perfect)
        if best.score is None:
            cause = best.error or "The metric is not finite."
            if best.status == "invalid":
                cause += f" {_HOW_TO_GIVE_PERFECT}"
            return f"The answers get no score. {cause}"
        rivals = {"the sample submission": self.sample}
        rivals |= {f"the answers moved by {rows} row(s)": _moved(self.perfect, self.targets, rows) for rows in (1, 2)}
        scores = {name: score for name, table in rivals.items() if (score := self._graded(table).score) is not None}
        board = self._prepared.competition.leaderboard
        sign, better = (-1, "lower") if board.lower_is_better else (1, "higher")
        for name, score in scores.items():
            if sign * score > sign * best.score:
                return (
                    f"The answers score {best.score} and {name} {score}, but the medal table says {better} is better."
                )
        if scores.get("the sample submission") == best.score:
            return f"The sample submission scores {best.score}, as the answers do."
        if not best.gold_medal:
            return (
                f"The answers score {best.score}, which misses gold at {board.gold}. Check the metric and the medals."
            )
        return None

    def moving_problem(self) -> str | None:
        """For a Shuffle: the validator pairs an agent's rows with other items than the grader does."""
        for table in (self.sample, self.perfect):
            if table is None or self._graded(table).status == "invalid":
                continue
            for rows in (1, len(table) // 2):
                report = self._graded(_moved(table, self.targets, rows))
                if report.status == "invalid":
                    return f"A valid file is refused when its predictions move to other ids. {report.error}"
        return None

    def message_problems(self) -> Iterator[tuple[str, str]]:
        """The failed check and its problem. An agent learns nothing if the rules say the same whatever the answers."""
        others = [self._written(table, f"other-{number}.csv") for number, table in enumerate(self._other_answers())]
        for name, table in self._probes():
            path = self._written(table)
            try:
                said = self._verdict(path, self._prepared.answers)
            except Exception as error:
                yield "bad files are refused", f"The rules raise {error!r} on {name}. Raise InvalidSubmissionError."
                continue
            if not others and (answer := self._quoted_answer(said, table)):
                yield "messages reveal nothing", f"On {name} the rules say {said!r}, which has the answer {answer!r}."
            for other in others:
                try:
                    instead = self._verdict(path, other)
                except Exception:  # made-up answers need not be well formed
                    continue
                if instead != said:
                    problem = f"On {name} the rules say {said!r}, but with other answers {instead!r}."
                    yield "messages reveal nothing", problem

    def _other_answers(self) -> Iterator[pd.DataFrame]:
        """Answers to the same test items that differ in the first row, and in their totals."""
        answers, hidden = self.answers, self._hidden_columns()
        if not hidden:
            return
        if all(name in self.sample and _words(answers[name]) == _words(self.sample[name]) for name in hidden):
            # The sample lists each row's items, so only their order is secret.
            yield answers.assign(**{name: [" ".join(cell.split()[::-1]) for cell in answers[name]] for name in hidden})
            return
        differing = int((answers[hidden] != answers[hidden].iloc[0]).any(axis=1).argmax())
        yield _moved(answers, hidden, -differing)
        yield answers.assign(**answers[hidden].iloc[differing].to_dict())

    def _hidden_columns(self) -> list[str]:
        """The answers' columns that are predicted. Others, such as an image's size, may well be public."""
        columns = [name for name in self.answers if name != self.id and not self._is_key(name)]
        predicted = (
            [] if self.perfect is None else [self.perfect[name] for name in self.targets if name in self.perfect]
        )
        named = [name for name in columns if name in self.targets]
        return named or [name for name in columns if any(map(self.answers[name].equals, predicted))] or columns

    def _quoted_answer(self, message: str, submitted: pd.DataFrame) -> str | None:
        """For answers that are no table, and so cannot be varied. Short words appear in messages by chance."""
        cells = set() if self.perfect is None else set(self.perfect[self.targets].to_numpy().ravel())
        unknown = cells - set(submitted.to_numpy().ravel())
        return min((cell for cell in unknown if len(cell) > 3 and cell in message), default=None)

    def _probes(self) -> Iterator[tuple[str, pd.DataFrame]]:
        sample = self.sample
        yield "the sample submission", sample
        if self.perfect is not None:
            yield "the answers as a submission", self.perfect
        yield "a file without the first row", sample.iloc[1:]
        yield "a file with a repeated row", pd.concat([sample, sample.iloc[:1]])
        yield "a file without the last column", sample.iloc[:, :-1]
        for column, cell in [(self.id, "no such id"), *((self.targets[-1], cell) for cell in _ODD_CELLS)]:
            if column in sample:
                yield f"a file with {cell!r} in {column!r}", sample.assign(**{column: [cell, *sample[column][1:]]})

    def _verdict(self, submission: Path, answers: Path) -> str:
        try:
            with np.errstate(all="ignore"):
                self._prepared.competition.submission(submission_file(submission), answers_file(answers))
        except InvalidSubmissionError as refusal:
            return str(refusal)
        return "The file is valid."

    def _graded(self, table: pd.DataFrame) -> Report:
        return grade_prepared(self._written(table), self._prepared)

    def _written(self, table: pd.DataFrame, name: str = "submission.csv") -> Path:
        table.to_csv(self._scratch / name, index=False)
        return self._scratch / name


def _moved(table: pd.DataFrame, columns: list[str], rows: int) -> pd.DataFrame:
    return table.assign(**{name: np.roll(table[name].to_numpy(), rows) for name in columns if name in table})


def _words(column: pd.Series) -> list[list[str]]:
    return [sorted(cell.split()) for cell in column]
