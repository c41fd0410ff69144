"""A run of the user's program as a worker's trainer."""

import json
import os
import shutil
import sys
import tempfile
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from san_search.functions.worker.calls import MOST_EPOCHS
from san_search.functions.worker.child import Child
from san_search.functions.worker.command_line import AS_JSON, AS_JSON_FILE, command_for
from san_search.functions.worker.metrics import BadResult, numbers_in
from san_search.functions.worker.output import STDOUT
from san_search.functions.worker.printed import metrics_in
from san_search.functions.worker.trainer import WAIT_SECONDS, UserTrainer
from san_search.functions.worker.workspace import Pace, Saved, variables_of
from san_search.support.kept_files import listing
from san_search.support.nesting import by_dotted_names
from san_search.support.ports import free_port
from trainables.trainer import Failed, Grant

#: A program that fails with one of these words in its last lines may succeed at another try.
PASSING = ("out of memory", "MemoryError", "CUDA error")


@dataclass(frozen=True)
class Program:
    words: list[str]
    #: The driver's folder in which it runs, and a copy of its code for a machine that lacks the first of those files.
    folder: Path
    files: dict[str, bytes] = field(default_factory=dict)
    #: Whether it gets `seed` as it gets any other value.
    takes_seed: bool = False


class ProgramTrainer(UserTrainer):
    def __init__(self, settings: dict[str, Any], grant: Grant, program: Program) -> None:
        super().__init__(settings, grant)
        self._program, self._saving, self.resumes = program, Pace(), True
        self._further = set(self.training.objective.further_metrics)
        self._child: Child | None = None
        #: The folder in which the program keeps its checkpoint, and the files there that we have a copy of.
        self._live, self._copied = self.workspace.root / "checkpoint", dict[str, int]()
        self._results: deque[dict[str, Any]] = deque()
        self._last_lines: deque[str] = deque(maxlen=60)
        #: The other metrics that it has printed, and whether the objective has shown on standard error.
        self._other_names: dict[str, None] = {}
        self._is_on_stderr = False

    def run_epoch(self) -> None:
        self._child = child = self._child or self._start()
        deadline = time.monotonic() + WAIT_SECONDS
        while not self._results:
            # Whatever it wrote before it exited is in the pipes by then.
            has_exited, left = child.process.poll() is not None, deadline - time.monotonic()
            if left <= 0 and not has_exited:
                return
            if not child.has_pipes and not has_exited:
                time.sleep(0.002)
            elif (not self._read(child, 0 if has_exited else left) or left < -WAIT_SECONDS) and has_exited:
                if self.output.open_lines[STDOUT]:
                    self._take(STDOUT, b"\n")
                if not self._results:
                    self._end(child)
                    return
        self._add_result(child)

    def close(self) -> None:
        try:
            if self._child:
                self._child.end()
        finally:
            super().close()

    def _start(self) -> Child:
        program, workspace, config = self._program, self.workspace, self.training.config
        withheld = () if program.takes_seed else ("seed",)
        values = {key: value for key, value in config.items() if key not in withheld}
        (as_json := workspace.root / "values.json").write_text(json.dumps(values))
        # This is where `wandb.init` looks for a sweep's values.
        for_wandb = workspace.root / "wandb.yaml"
        for_wandb.write_text(yaml.safe_dump({"wandb_version": 1} | {key: {"value": it} for key, it in values.items()}))
        if workspace.last:
            shutil.copytree(workspace.last.folder, self._live)
            self.go_on()
        self._live.mkdir(exist_ok=True)
        self._copied = self._stamps()
        own = {"folder": workspace.folder, "checkpoint": self._live, AS_JSON: values, AS_JSON_FILE: as_json}
        command = command_for(program.words, by_dotted_names(config), own, withheld)
        variables = variables_of(self.training, workspace.folder) | _launcher_variables()
        variables |= {"SAN_SEARCH_CHECKPOINT": str(self._live), "WANDB_SWEEP_PARAM_PATH": str(for_wandb)}
        try:
            return Child(command, variables, cwd=self._working_folder())
        except (OSError, ValueError) as error:
            raise Failed(
                self.output.masked(f"cannot start {command[0]}: {getattr(error, 'strerror', error)}")
            ) from None

    def _working_folder(self) -> Path:
        program = self._program
        if program.folder.is_dir() and all((program.folder / name).exists() for name in list(program.files)[:1]):
            return program.folder
        (copy := self.workspace.root / "code").mkdir()
        for name, content in program.files.items():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes(content)
            (copy / name).chmod(0o700)
        return copy

    def _read(self, child: Child, seconds: float) -> bool:
        chunks, _ = child.read(seconds)
        for stream, content in chunks:
            self._take(stream, content)
        return bool(chunks)

    def _take(self, stream: int, content: bytes) -> None:
        label, text = self.training.objective.label, self.output.add(stream, content)
        if self.grant.is_the_driver:
            sys.stderr.write(text)
        # A line that ends in a carriage return is written over, as a progress bar is.
        for line in (it.rpartition("\r")[2] for it in text.replace("\r\n", "\n").split("\n")):
            if line.strip():
                self._last_lines.append(line.strip())
            if stream != STDOUT and not self._is_on_stderr and label in line:
                self._is_on_stderr = label in metrics_in(line, label)
            if stream == STDOUT and (given := metrics_in(line, label)):
                if label in given or given.keys() & self._further:
                    self._results.append(given)
                elif len(self._other_names) < 10:
                    self._other_names |= dict.fromkeys(given)

    def _add_result(self, child: Child) -> None:
        given, stop = self._results.popleft(), self.training.stop
        try:
            if len(self.history) == MOST_EPOCHS:
                raise BadResult(f"more than {MOST_EPOCHS:,} results; print one an epoch")
            self.add_epoch(metrics := numbers_in(given, self.training.objective.label))
        except BadResult as error:
            raise Failed(self.output.masked(f"the program printed {str(error).partition(';')[0]}")) from None
        if stop:
            spent = {"training_iteration": len(self.history), "time_total_s": sum(it["seconds"] for it in self.history)}
            self._done = self.training.has_reached_stop(metrics | spent)
        if self._done or (self._saving.is_due() and not self._results):
            self._copy_checkpoint(child)

    def _copy_checkpoint(self, child: Child) -> None:
        """Copy a new checkpoint. The program runs on meanwhile, so a copy counts only if it has not got further."""
        if (stamps := self._stamps()) == self._copied or not stamps:
            return
        started, copy = time.monotonic(), Path(tempfile.mkdtemp(dir=self.workspace.root))
        with suppress(OSError):
            shutil.copytree(self._live, copy, dirs_exist_ok=True)
        self._read(child, 0)
        self._saving.spent(time.monotonic() - started)
        if (self._results and not self._done) or self._stamps() != stamps:
            shutil.rmtree(copy, ignore_errors=True)
            return
        objective, self._copied = self.training.objective, stamps
        self.workspace.add(Saved(copy, len(self.history), objective.merit(self.history[-1].get(objective.metric))))

    def _stamps(self) -> dict[str, int]:
        return {name: status.st_mtime_ns + status.st_size for name, status in listing(self._live).items()}

    def _end(self, child: Child) -> None:
        if code := child.process.returncode:
            lines = list(self._last_lines)
            cause = next((it for it in lines[::-1] if "Error: " in it or "error: " in it), lines[-1] if lines else "")
            reason = self.output.masked(f"the program {child.how_it_ended()}" + (f": {cause}" if cause else ""))
            raise Failed(reason, may_pass=code < 0 or any(word in line for word in PASSING for line in lines))
        if not self.is_scored:
            label, others = self.training.objective.label, ", ".join(list(self._other_names)[:10])
            line = f"print(json.dumps({{{json.dumps(label)}: float(value)}}))"
            only = f", only {others}" if others else ""
            unheard = "standard error, where logging writes" if self._is_on_stderr else "wandb.log or a progress bar"
            raise Failed(f"the program printed no {label}{only}. We cannot hear {unheard}; add this line: {line}")
        self._copy_checkpoint(child)
        self._done = True


def _launcher_variables() -> dict[str, str]:
    """Give launchers a port that no other training has, and look for programs beside our own Python first."""
    port, path = str(free_port(None)), [str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]
    return {"MASTER_PORT": port, "PET_MASTER_PORT": port, "PATH": os.pathsep.join(path)}
