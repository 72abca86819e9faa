"""The manual's examples run as they are written."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.samples import topic_rows, write_csv
from tests.service.servers import environment, serving

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()
PAGES = sorted(ROOT.glob("docs/*.md"))


def blocks(text, language):
    """The examples. An indented block is a step's file, not a program."""
    return re.findall(rf"^```{language}\n(.*?)```", text, re.DOTALL | re.MULTILINE)


def test_the_readmes_first_request_and_its_loop(home):
    (example,) = blocks(README, "console")
    request, reply = example.removeprefix("$ ").splitlines()
    loop = blocks(README.partition("## The feedback loop")[2], "sh")[0]
    with serving(home) as server:

        def shell(script):
            command = ["bash", "-ec", script.replace("localhost:8000", f"127.0.0.1:{server.port}")]
            return subprocess.check_output(command, cwd=ROOT, env=environment(home), text=True)

        # Processors may differ in the last digits.
        digits = partial(re.sub, r"(\.\d{4})\d+", r"\1")
        assert digits(shell(request)) == digits(reply)
        printed = shell(loop)
    answers = re.findall(r'"version":"(\d)","predictions":\[{"label":"(\w+)"', printed)
    assert answers == [("2", "not_joy"), ("3", "joy")]
    assert "joy@3. Promoted" in printed
    assert "joy@2 is in production" in printed


def run_in_a_copy(script, folder, home):
    """Runs commands beside a copy of the examples, with this environment's classmark and python."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**environment(home), "PATH": path}
    return subprocess.check_output(["bash", "-ec", script], cwd=folder, env=env, text=True)


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_readmes_training(home, tmp_path):
    script = blocks(README.partition("Train your own")[2], "sh")[0]
    home.mkdir()
    run_in_a_copy(script.replace("scripts/classmark", "classmark"), tmp_path, home)
    coded = rows_of(tmp_path / "coded.csv")
    assert len(coded) == 400
    assert len({row["predicted_label"] for row in coded}) == 5


def test_the_tutorial(data, home, tmp_path):
    """It downloads the default encoder, so it runs only where the public data is."""
    session = "".join(blocks((ROOT / "docs/tutorial.md").read_text(), "console"))
    *steps, request = re.findall(r"^\$ (.*)", session.replace("\\\n", ""), re.MULTILINE)
    home.mkdir()
    assert "council@2 is in production" in run_in_a_copy("\n".join(steps), tmp_path, home)

    folder = tmp_path / "examples/tutorial"
    labels = {row["text"]: row["label"] for row in rows_of(folder / "labels.csv")}
    messages, shares = rows_of(folder / "messages.csv"), rows_of(folder / "shares.csv")
    by_district = [row for row in shares if row["district"] in ("Centre", "Suburbs")]
    assert len(by_district) == 10
    for row in by_district:
        own = [labels[each["text"]] for each in messages if each["district"] == row["district"]]
        assert float(row["low"]) <= own.count(row["label"]) / len(own) <= float(row["high"]), row

    with serving(home) as server:
        request = request.replace("localhost:8000", f"127.0.0.1:{server.port}")
        reply = json.loads(subprocess.check_output(["bash", "-ec", request]))
    shown = json.loads(session.splitlines()[-1])
    assert reply["version"] == shown["version"]
    assert reply["predictions"][0]["label"] == shown["predictions"][0]["label"]


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\| \[.*?\]\(docs/(.*?)\)", README)) == {page.name for page in PAGES}


def test_python_examples(home, tmp_path):
    write_csv(tmp_path / "bills.csv", topic_rows())
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    with serving(home) as server:
        # A page's examples build on each other.
        for page in (ROOT / "README.md", *PAGES):
            if code := "\n".join(blocks(page.read_text(), "python")):
                script = code.replace("localhost:8000", f"127.0.0.1:{server.port}")
                subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_the_notebook(tmp_path, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    folder = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    notebook = nbformat.read(folder / "dataframe-to-service.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [output.data["text/plain"] for output in outputs if "data" in output]
    assert "requests@1 is in production." in shown
    assert re.findall(r"^\d +(\w+)", shown[-1], re.MULTILINE) == ["roads", "waste"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*sorted(ROOT.glob("*.md")), *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
