import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from classmark_cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# The tests never touch the models or the database of whoever runs them.
for name in [name for name in os.environ if name.startswith("CLASSMARK_")]:
    if name != "CLASSMARK_DATA" and not name.startswith("CLASSMARK_TEST_"):
        del os.environ[name]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CLASSMARK_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def run():
    """Runs the command in this process. Gives the parsed JSON with --json, and else the result."""

    def run(*arguments, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in arguments and not code else result

    return run


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if not os.environ.get("CLASSMARK_DATA"):
        pytest.skip("CLASSMARK_DATA is not set")
    return Path(os.environ["CLASSMARK_DATA"])
