"""MLServer + scikit-learn. Its pins clash with classmark's, so it has its own environment."""

import json
import sys
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import mkdtemp

import joblib
from platformdirs import user_cache_path

from benchmarks.harness.data import Rows
from benchmarks.harness.run import ROOT, call
from benchmarks.harness.servers import HOST, Server, free_ports, serve
from benchmarks.peers import scikit

PATH = "/v2/models/peer/infer"
# MLServer 1.7.1 does not start with a later uvloop.
_PACKAGES = ["mlserver==1.7.1", "mlserver-sklearn==1.7.1", "uvloop==0.21.0", "httptools", "orjson"]


@dataclass(frozen=True)
class Batching:
    """Adaptive batching: up to `requests` are merged, after a wait of at most `seconds`."""

    requests: int = 32
    seconds: float = 0.01


def body(texts: list[str]) -> object:
    return {"inputs": [{"name": "text", "shape": [len(texts)], "datatype": "BYTES", "data": texts}]}


def install() -> Path:
    """The `mlserver` command."""
    folder = user_cache_path("classmark-benchmarks") / f"mlserver-{sys.implementation.cache_tag}"
    uv = ROOT / "scripts" / "uv"
    call(uv, "venv", "--allow-existing", "--python", sys.executable, folder)
    # The pipeline is pickled here and loaded there.
    same = [f"{name}=={version(name)}" for name in ("scikit-learn", "numpy", "scipy")]
    call(uv, "pip", "install", "--compile-bytecode", "--python", folder, *_PACKAGES, *same)
    return folder / "bin" / "mlserver"


def train(rows: Rows, folder: Path) -> Path:
    """Labels become numbers, which MLServer encodes faster than strings."""
    numbers = {label: number for number, label in enumerate(sorted(set(rows.labels)))}
    pipeline = scikit.for_scoring(rows.texts, [numbers[label] for label in rows.labels])
    model = folder / "model.joblib"
    joblib.dump(pipeline, model)
    return model


def serve_mlserver(
    command: Path, model: Path, batching: Batching
) -> AbstractContextManager[Server]:
    folder = Path(mkdtemp(dir=model.parent))
    http, grpc, metrics = free_ports(3)
    settings = {
        "host": HOST,
        "http_port": http,
        "grpc_port": grpc,
        "metrics_port": metrics,
        "metrics_dir": str(folder / "metrics"),
        "environments_dir": str(folder / "environments"),
        # On one core, a worker process only adds a queue. Debugging turns the access log on.
        "parallel_workers": 0,
        "debug": False,
        "gzip_enabled": False,
    }
    model_settings = {
        "name": "peer",
        "implementation": "mlserver_sklearn.SKLearnModel",
        "max_batch_size": batching.requests,
        "max_batch_time": batching.seconds,
        "parameters": {"uri": str(model), "content_type": "str"},
    }
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(json.dumps(model_settings))
    return serve([command, "start", folder], http, "/v2/models/peer/ready", {})
