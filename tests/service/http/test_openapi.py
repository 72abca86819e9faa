import subprocess
import sys
from pathlib import Path

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "negative_data_rejection",
    "unsupported_method",
]
# Most generated requests then name a real model, and so reach the scoring code.
CONFIG = """
[dictionaries.models]
values = ["joy", "bill-topics"]

[parameters]
"body.model" = { dictionary = "models", probability = 0.8 }
"""


def test_the_documented_examples_work(server):
    schemas = server.client.get("/openapi.json").json()["components"]["schemas"]
    for path, name in [("/predict", "PredictRequest"), ("/explain", "ExplainRequest")]:
        for example in schemas[name]["examples"]:
            assert server.predictions(path, **example)[0]["label"]


def test_schemathesis_finds_no_fault(server, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    options = ["--seed=1", "--max-examples=30", "--phases=examples,coverage,fuzzing"]
    result = subprocess.run(
        [*command, *options, f"--checks={','.join(CHECKS)}"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
