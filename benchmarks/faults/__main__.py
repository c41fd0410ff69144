import argparse
import itertools
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks import faults, isolation
from benchmarks.faults import checks
from benchmarks.faults.driver import Driver
from benchmarks.faults.injection import FAULTS, OF_NODES, SIGNALS, STOPPING, Stage
from benchmarks.faults.searches import KINDS, OWN_CODE
from benchmarks.faults.services import Nodes, Tracking, wait_for
from san_search.record.record import Record
from san_search.record.store import SPEC_FILE

#: In the arguments of a local Ray's processes, of any training, and of the copy to MLflow.
LEFTOVERS = f"{tempfile.gettempdir()}/san-", "ray::TuneAdapter", "functions.worker", "tracking.copier"


def inject(names: list[str], stage: Stage) -> dict:
    """Inject the faults, and return the trainings that were seen to have ended on the way."""
    driver, chance, ended = stage.driver, stage.chance, {}
    for place, name in enumerate(names):
        started, early = time.monotonic(), False
        if driver.process is None:
            this_start = set(itertools.takewhile(lambda each: each not in STOPPING, names[place:]))
            driver.start(Nodes.address if this_start & set(OF_NODES) else None)
            early = name in SIGNALS and chance.random() < 0.5
        if not early:
            driver.advance()
        time.sleep(chance.uniform(0, 15 if early else 3))
        FAULTS[name](stage)
        if driver.process is None:
            wait_for(lambda: not stage.running(*LEFTOVERS), "Ray to be gone", 60)
            if (driver.folder / SPEC_FILE).exists():
                ended = checks.ended(driver.folder) | ended
        when = " while starting" if early else ""
        print(f"{place + 1}. {name}{when}: {time.monotonic() - started:.0f} s", flush=True)
    return ended


def run(names: list[str], chance: random.Random, folder: Path, search: str) -> None:
    (store := folder / "store").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100m", "store", store], check=True)
    tracking = Tracking(folder)
    driver = Driver(folder, store, tracking.uri, search)
    stage = Stage(driver, Nodes(), tracking, chance)
    ended = inject(names, stage)
    if driver.process:
        FAULTS["sigterm"](stage)
    trials = len(Record(driver.folder).runs["trial"])
    driver.start(None, trials)
    assert driver.ended() == 0, driver.said[-1]
    wait_for(lambda: not stage.running("tracking.copier"), "the copy to MLflow")
    assert not [said for said in driver.said if said.count("MLflow") > 1 or "Traceback" in said], driver.said
    assert len(Record(driver.folder).runs["trial"]) == trials
    assert "MLflow" not in driver.said[-1], driver.said[-1]
    checks.check_record(driver.folder, ended)
    checks.check_mlflow(driver.folder, tracking.direct)
    print(f"{len(names)} faults: {', '.join(f'{count} {name}' for name, count in sorted(Counter(names).items()))}")
    print(f"{trials} trials of the {search} search, none lost, doubled or failed, and no run left RUNNING in MLflow")
    if driver.budget:
        resumed = checks.resumed_from_a_pause(driver.folder)
        assert resumed, "no trial was resumed from a pause"
        print(f"{len(resumed)} trials were resumed from a pause")
    if search in OWN_CODE:
        checks.check_function(driver.folder)
        continued = len(re.findall("goes on from epoch [1-9]", "".join(driver.said)))
        assert continued or not driver.resumes or "worker-dies" not in names, "no training went on from a checkpoint"
        print(f"{continued} times a training went on from a checkpoint, and each has the scores of one unbroken call")
        return
    interrupted, continued = checks.check_interrupted(driver.folder, "".join(driver.said))
    assert continued or "worker-dies" not in names, "no training went on from a checkpoint"
    checks.check_model(driver.folder)
    print(f"{interrupted} were interrupted, {continued} went on from a checkpoint, and all ended as if unbroken")


def main() -> None:
    parser = argparse.ArgumentParser(description=faults.__doc__)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=FAULTS, default=list(FAULTS))
    parser.add_argument("--searches", nargs="+", choices=KINDS, default=list(KINDS), help="they share the faults")
    given = parser.parse_args()
    if not isolation.POSSIBLE:
        parser.error("it needs root, unshare and ip")
    if isolation.INSIDE not in os.environ:
        for place, search in enumerate(given.searches):
            share = len(range(place, given.faults, len(given.searches)))
            own = ["--faults", str(share), "--seed", str(given.seed + place), "--searches", search]
            command = [sys.executable, "-m", "benchmarks.faults", *own, "--kinds", *given.kinds]
            if code := subprocess.call(isolation.isolated(command)):
                sys.exit(code)
        return
    chance, (search,) = random.Random(given.seed), given.searches
    kinds = [kind for kind in given.kinds if search not in OWN_CODE or kind not in OWN_CODE[search][1]]
    decks = (chance.sample(kinds, len(kinds)) for _ in itertools.count())
    with tempfile.TemporaryDirectory(dir=Path.home(), ignore_cleanup_errors=True) as folder:
        try:
            run(
                list(itertools.islice(itertools.chain.from_iterable(decks), given.faults)), chance, Path(folder), search
            )
        finally:
            subprocess.run(["umount", "--lazy", Path(folder) / "store"], check=False)


if __name__ == "__main__":
    main()
