"""A real Dask scheduler and two worker processes, on loopback."""

import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest

import classmark
from classmark.predict import FileScorer
from classmark.sheets import write_sheet
from classmark.system.cluster import open_cluster
from tests import models
from tests.encoders import tiny_encoder
from tests.samples import read_csv, topic_rows, write_csv
from tests.service.servers import until

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    file, here = folder / "scheduler.json", ("--host", "127.0.0.1", "--no-dashboard")
    common = (*here, "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file)
    with ExitStack() as stack:

        def start(role, *options):
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *common, *options]
            process = stack.enter_context(
                subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = [
            start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", folder)
            for _ in range(2)
        ]
        until(file.exists)
        client = stack.enter_context(
            distributed.Client(scheduler_file=str(file), set_as_default=False)
        )
        client.wait_for_workers(2, timeout=120)
        yield client.scheduler.address, workers


@pytest.fixture
def folder(tmp_path):
    for part in range(12):
        path = tmp_path / f"in/year={part % 2}/{part:02}.{'parquet' if part % 3 else 'csv'}"
        path.parent.mkdir(parents=True, exist_ok=True)
        with write_sheet(path, ["text", "label"]) as writer:
            writer.write(list(zip(*topic_rows(50, seed=part), ("", "blank"), strict=True)))
    (tmp_path / "in/_SUCCESS").touch()
    return tmp_path / "in"


def test_a_folder_is_coded_into_one_file_or_a_folder(run, folder, tmp_path):
    run("predict", "joy", folder, "--output", tmp_path / "out")
    made = sorted(path.relative_to(tmp_path / "out") for path in (tmp_path / "out").rglob("*.*"))
    assert made == sorted(path.relative_to(folder) for path in folder.rglob("*.*"))
    assert run("predict", "joy", folder, "--output", tmp_path / "all.csv", "--json")["rows"] == 612
    assert read_csv(tmp_path / "all.csv")[:51] == read_csv(tmp_path / "out/year=0/00.csv")
    assert "inside" in run("predict", "joy", folder, "--output", folder / "x.csv", code=2).stderr
    write_csv(folder / "z.csv", [("1", "x")], ("id", "text"))
    assert "differ" in run("predict", "joy", folder, "--output", tmp_path / "b.csv", code=2).stderr
    assert not (tmp_path / "b.csv").exists()


def test_training_on_a_cluster_gives_the_same_model(run, cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("CLASSMARK_MAX_EMBEDDINGS", "0")
    sheet, options = (
        write_csv(tmp_path / "a.csv", topic_rows(150)),
        ("--tier", "accurate", "--encoder", tiny_encoder()),
    )
    there = run("train", sheet, "--name", "there", *options, "--scheduler", cluster[0], "--json")
    assert there["scores"] == run("train", sheet, "--name", "here", *options, "--json")["scores"]
    here, far = (classmark.load(name).arrays for name in ("here", "there"))
    assert all(np.array_equal(here[name], far[name]) for name in here)


def test_the_rows_are_the_same_even_when_a_worker_is_killed(cluster, folder, tmp_path):
    address, workers = cluster
    list(FileScorer(models.flat()).code(folder, tmp_path / "here.csv"))
    with open_cluster(address) as dask:
        for done, _ in enumerate(
            FileScorer(models.flat(), cluster=dask).code(folder, tmp_path / "there.csv")
        ):
            if done == 3:
                workers[0].kill()
        assert dask.threads == 1
    assert len(read_csv(tmp_path / "here.csv")) == 612
    assert (tmp_path / "there.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()
