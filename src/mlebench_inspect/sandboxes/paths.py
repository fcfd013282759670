"""The folders and files of a sandbox."""

import posixpath
from dataclasses import asdict, dataclass
from typing import Self


@dataclass(frozen=True)
class Paths:
    """Where things are, as the agent sees them."""

    data: str = "/home/data"
    submission_dir: str = "/submission"
    code: str = "/home/code"
    logs: str = "/home/logs"
    agent: str = "/home/agent"
    scratch: str = "/home/scratch"
    instructions: str = "/home/instructions.txt"
    validator: str = "/home/validate_submission.sh"
    hugging_face: str = "/var/cache/huggingface"

    @classmethod
    def under(cls, root: str) -> Self:
        """The same layout in one folder, for a sandbox in which the usual paths are not ours to make."""
        return cls(**{key: f"{root}/{posixpath.basename(path)}" for key, path in asdict(cls()).items()})

    @property
    def submission(self) -> str:
        return f"{self.submission_dir}/submission.csv"

    @property
    def writable(self) -> list[str]:
        return [self.submission_dir, self.code, self.logs, self.agent, self.scratch, self.hugging_face]

    def resolve(self, path: str) -> str:
        """An absolute path, without asking the sandbox. Only the link that we made ourselves is followed."""
        path = posixpath.normpath(posixpath.join(self.code, path))
        alias = posixpath.join(posixpath.dirname(self.code), "submission")
        return self.submission_dir + path.removeprefix(alias) if f"{path}/".startswith(f"{alias}/") else path
