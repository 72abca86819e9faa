"""The manual's examples run as they are written."""

import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.samples import topic_rows, write_csv
from tests.service.servers import environment, serving

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()
PAGES = sorted(ROOT.glob("docs/*.md"))


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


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
    assert answers == [("1", "not_joy"), ("2", "joy")]
    assert "joy@2. Promoted" in printed
    assert "joy@1 is in production" in printed


def test_python_examples(home, tmp_path):
    write_csv(tmp_path / "bills.csv", topic_rows())
    with serving(home) as server:
        for code in (code for page in PAGES for code in blocks(page.read_text(), "python")):
            script = code.replace("localhost:8000", f"127.0.0.1:{server.port}")
            subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
