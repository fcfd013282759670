"""Opening and editing bundles."""

import json
import zipfile

import yaml

from mlebench_inspect.reports.read.bundles.archive import Bundle
from mlebench_inspect.reports.read.bundles.claims import ClaimedRun


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edit(files, name, change):
    content = json.loads(files[name])
    change(content)
    files[name] = json.dumps(content)


def contradictions(path):
    with Bundle.open(path) as bundle:
        return [str(each) for run in ClaimedRun.all_in(bundle) for each in run.contradictions()]


class EditedBundle:
    """The parsed files of a bundle's first run, for a test to change."""

    def __init__(self, path):
        self.files = members(path)
        self.files |= {name: json.loads(text) for name, text in self.files.items() if name.endswith(".json")}
        self.config = self.files["run-1/run-config.yaml"] = yaml.safe_load(self.files["run-1/run-config.yaml"])
        self.manifest = self.files["bundle.json"]
        self.claim = self.manifest["runs"][0]

    def record(self, competition, seed):
        return self.files[f"run-1/{competition}/seed-{seed}/attempt.json"]["record"]

    def cut(self, competitions=None, seeds=None):
        """Keep only these attempts, and make the run configuration agree."""
        plan = self.claim["plan"]
        plan.update(competitions=competitions or plan["competitions"], seeds=seeds or plan["seeds"])
        kept = tuple(f"run-1/{name}/seed-{seed}/" for name in plan["competitions"] for seed in plan["seeds"])
        self.files = {name: each for name, each in self.files.items() if "/seed-" not in name or name.startswith(kept)}
        self.config["task"]["args"].update(competitions=plan["competitions"], first_seed=plan["seeds"][0])
        self.config["eval_config"]["epochs"] = len(plan["seeds"])

    def save(self, path):
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in self.files.items():
                if isinstance(content, dict):
                    content = json.dumps(content) if name.endswith(".json") else yaml.safe_dump(content)
                archive.writestr(name, content)
        return path
