"""Steps the aideml package's search, and hands in the best script's file after each step.

The package's own command keeps no script's predictions, and cannot go on after a restart.
"""

import os
import shutil
import subprocess
import sys
import traceback
from pathlib import Path
from typing import Any

import pandas as pd
from aide.agent import Agent
from aide.interpreter import ExecutionResult, Interpreter
from aide.journal import Journal
from aide.utils import serialize
from aide.utils.config import load_cfg, prep_agent_workspace, save_run

HOME, DATA, CODE, LOGS = (Path(os.environ[f"{name}_DIR"]) for name in ("AGENT", "DATA", "CODE", "LOGS"))
INSTRUCTIONS = Path(os.environ["INSTRUCTIONS_FILE"])
SUBMISSION = Path(os.environ["SUBMISSION_DIR"], "submission.csv")
JOURNAL = LOGS / "resume.json"
PREDICTIONS = "working/submission.csv"  # where AIDE's prompts ask for them


def configure() -> Any:
    sys.argv += [f"data_dir={DATA}", f"desc_file={INSTRUCTIONS}", f"log_dir={LOGS}", f"workspace_dir={HOME / 'work'}"]
    config = load_cfg()
    config.log_dir = LOGS / "aide"
    return config


def task() -> str:
    """The instructions, with the paths that AIDE's prompts name, and the limit on steps."""
    text = (
        INSTRUCTIONS.read_text(encoding="utf-8")
        .replace(str(SUBMISSION), f"./{PREDICTIONS}")
        .replace(str(DATA), "./input")
    )
    steps = f"Your budget also has {os.environ['STEP_LIMIT']} steps in all, and each script takes one."
    return f"{text}\n# Steps\n\n{steps} The file of the script with the best validation score is handed in for you.\n"


def shared_memory() -> set[Path]:
    """What /dev/shm holds, unless the sandbox shares it with its host."""
    return set(Path("/dev/shm").iterdir()) if os.environ["OWN_SHARED_MEMORY"] == "1" else set()


def run_script(interpreter: Interpreter, code: str) -> Any:
    """What a failed script leaves in /dev/shm is removed, since it would take memory from every later one."""
    before = shared_memory()
    try:
        result = interpreter.run(code, True)
    except RuntimeError:  # AIDE would end here
        result = ExecutionResult(["The script's process died. It may have run out of memory."], 0.0, "ProcessDied")
    finally:
        interpreter.cleanup_session()
    if result.exc_type is not None:
        for path in shared_memory() - before:
            subprocess.run(["rm", "-rf", path])
    return result


def execute(interpreter: Interpreter, code: str) -> Any:
    """As in the paper, a script that leaves no usable file has a bug."""
    predictions = interpreter.working_dir / PREDICTIONS
    predictions.unlink(missing_ok=True)
    result = run_script(interpreter, code)
    if result.exc_type is None:
        validator = INSTRUCTIONS.with_name("validate_submission.sh")
        verdict = subprocess.run(["sh", validator, predictions], capture_output=True, text=True)
        if verdict.returncode:
            result.term_out.append(f"\n{verdict.stdout}{verdict.stderr}")
            result.exc_type = "InvalidSubmission"
    return result


def take_step(agent: Agent, interpreter: Interpreter) -> bool:
    """False after a review of the wrong shape, which costs a step and not the run."""
    results = []

    def run(code: str, _reset: bool) -> Any:
        results.append(execute(interpreter, code))
        return results[-1]

    try:
        agent.step(run)
    except (KeyError, TypeError):
        if not results:  # No review was asked for yet, so the fault is not the model's.
            raise
        traceback.print_exc()
        return False
    return True


def hand_in(code: str, predictions: Path) -> None:
    (CODE / "solution.py").write_text(code)
    Path(shutil.copyfile(predictions, SUBMISSION.with_suffix(".part"))).replace(SUBMISSION)


def main() -> None:
    config = configure()
    prep_agent_workspace(config)
    journal = serialize.load_json(JOURNAL, Journal) if JOURNAL.exists() else Journal()
    agent = Agent(task(), config, journal)
    interpreter = Interpreter(config.workspace_dir, **config.exec)
    # The preview leaves out text columns unless they have pandas 2's type, and the user's image may have 3.
    with pd.option_context("future.infer_string", False):
        agent.update_data_preview()
    for step in range(len(journal), int(os.environ["STEP_LIMIT"])):
        if not take_step(agent, interpreter):
            continue
        node = journal.nodes[-1]
        if node is journal.get_best_node():
            hand_in(node.code, interpreter.working_dir / PREDICTIONS)
        serialize.dump_json(journal, JOURNAL.with_suffix(".part"))
        JOURNAL.with_suffix(".part").replace(JOURNAL)
        save_run(config, journal)
        print(f"Step {step + 1}: {'buggy' if node.is_buggy else node.metric}", flush=True)


if __name__ == "__main__":
    main()
