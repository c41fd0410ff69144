"""The tutorial's commands work, and the docs' links lead somewhere."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT, clear

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.cluster
@pytest.mark.isolated
@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_tutorial_goes_from_a_csv_file_to_a_served_model(tmp_path, monkeypatch):
    """It starts Ray and a model server, which ends with this test's namespace."""
    monkeypatch.delenv("SAN_SEARCH_STORE")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    rows = clear(unlabeled=0).to_pandas()
    rows.assign(text=rows["text"].str.replace("broken", "broke")).to_csv(tmp_path / "reviews.csv", index=False)
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S))
    with (said := tmp_path / "said").open("w") as file:
        subprocess.run(["bash", "-e", "-c", script], cwd=tmp_path, stdout=file, check=True)
    answer = json.loads(re.search(r'\{"predictions".*\]\}', said.read_text())[0])
    assert answer["predictions"][0]["predicted_label"] == "bad"
    assert "Broke after a day,bad," in (tmp_path / "labelled.csv").read_text()


@pytest.mark.parametrize("doc", PAGES, ids=lambda doc: doc.name)
def test_every_link_leads_to_a_file_and_its_heading(doc):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", doc.read_text()):
        target = doc.parent / (name or doc.name)
        assert target.exists(), name
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings], anchor
