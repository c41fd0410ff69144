"""The example that each page of the docs opens with is run as it is written, on small files of the same names."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest

import san_search
from san_search.support.user_code import forgotten_afterwards
from san_search.text.data.pretrained import ENGLISH, SMALL_ENGLISH
from tests.cli.in_process import cli
from tests.helpers import COMMAND, ROOT, clear, needs_corpora
from tests.tracking.copies import running

#: These are run by `test_docs`, by `test_ray_up`, and by whoever runs the tests.
ELSEWHERE = {"tutorial", "cluster", "development"}
QUICK = {"data-files", "splits", "gpus", "models", "evaluate", "schedule", "optuna", "ray-tune", "settings"}
PAGES = sorted(ROOT.glob("docs/*.md"))


def opening(page):
    """Return each block of code above the first section, as its kind, its text and the file to save it as."""
    parts = re.split(r"```(\w+)\n(.*?)```", page.read_text().partition("\n## ")[0], flags=re.S)
    names = [next(iter(re.findall(r"(?:as|is) `([\w./]+)`:\s*$", words)), None) for words in parts[::3]]
    return list(zip(parts[1::3], parts[2::3], names, strict=False))


def commands_in(kind, text):
    lines = text.splitlines() if kind == "sh" else re.findall(r"^\$ (.*)", text, re.M)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.stem)
def test_each_page_opens_with_an_example(page):
    assert opening(page) and page.read_text().partition("```")[0].count("\n") <= 6


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    rows = clear().to_pandas()
    for name in ("reviews", "questions"):
        rows.to_csv(f"{name}.csv", index=False)
    rows.assign(text="new " + rows["text"].str[::-1]).to_csv("intents.csv", index=False)
    rows[["text"]].to_csv("new.csv", index=False)
    tags = rows["label"].mask(rows.index % 3 == 0, rows["label"] + "|urgent")
    rows.assign(subject=rows["text"].str[7:], body=rows["text"], tags=tags, product=rows["domain"]).drop(
        columns=["text", "label", "domain"]
    ).to_csv("tickets.csv", index=False)


@pytest.fixture
def offline_hub(tmp_path, monkeypatch, request):
    """Put a tiny encoder in the place of those that are downloaded."""
    if request.node.get_closest_marker("example"):
        for name in (ENGLISH, SMALL_ENGLISH):
            folder = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
            shutil.copytree(request.getfixturevalue("encoder"), folder / "snapshots" / ("0" * 40))
            (folder / "refs").mkdir()
            (folder / "refs/main").write_text("0" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def output_of(command):
    if command[0] == "python":
        return subprocess.check_output([sys.executable, *command[1:]], cwd=ROOT, text=True)
    if command[1] == "ui":
        cli("run", "examples/function.yaml", "--trials", 2)
        with running(*COMMAND, *command[1:]) as server:
            return server.stdout.readline()
    if "MODEL" in command:
        command[command.index("MODEL")] = san_search.train("reviews.csv", method="linear")["model"]
    done = cli(*command[1:])
    assert command[0] == "san-search" and not done.returncode, done.stderr
    return done.stdout + done.stderr


def marked(page):
    marks = [] if page.stem in QUICK else [pytest.mark.example]
    return pytest.param(page, id=page.stem, marks=[*marks, *[needs_corpora] * (page.stem == "results")])


@pytest.mark.parametrize("page", [marked(it) for it in (ROOT / "README.md", *PAGES) if it.stem not in ELSEWHERE])
def test_the_opening_example_works(page, files, offline_hub, tmp_path):
    ran = 0
    for kind, text, name in opening(page):
        if name and (tmp_path / name).exists():
            assert (tmp_path / name).read_text() == text
        elif name:
            (tmp_path / name).write_text(text)
        elif "--cluster" in text:
            shown = commands_in(*opening(ROOT / "docs/cluster.md")[0][:2])
            assert all(command in shown for command in commands_in(kind, text))
        elif kind == "python" and not ran:
            (tmp_path / "example.py").write_text(text)
            with forgotten_afterwards():
                assert runpy.run_path("example.py", run_name="__main__")["result"]["state"] == "finished"
            ran += 1
        elif kind in ("sh", "console"):
            printed = "".join(map(output_of, commands_in(kind, text)))
            # Figures depend on the data, so only the first word of what is shown is compared.
            assert printed and all(it in printed for it in re.findall(r"^\$ .*\n(?:\.\.\.\n)?(\w+)", text, re.M))
            ran += 1
    assert ran
