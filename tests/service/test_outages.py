from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.faulty import COMMAND
from tests.service.servers import add_version, problem, serving, until


def version(server, model):
    return server.post("/predict", model=model, text="I love it").json().get("version")


@pytest.mark.parametrize("fault", ["down", "hung"])
def test_a_registry_out_of_reach_at_the_start_leaves_it_unready_with_no_starter(tmp_path, fault):
    add_version(tmp_path, "joy", "bill-topics")
    (tmp_path / fault).touch()
    with serving(tmp_path, command=COMMAND, ready=False, models="joy", poll_seconds=0.05) as server:
        assert server.client.get("/healthz").status_code == 200
        if fault == "down":
            assert "bucket" not in problem(server.post("/predict", model="joy", text="a"), 503)
        assert "bucket" not in problem(server.client.get("/readyz"), 503)
        assert server.client.get("/models").json()["models"] == []
        assert server.metric("classmark_registry_up") == 0
        (tmp_path / fault).unlink()
        until(lambda: server.client.get("/readyz").status_code == 200)
        assert version(server, "joy") == "3"


def test_what_is_loaded_answers_while_the_registry_hangs_or_fails(tmp_path):
    for promote in (True, True, True, False, False):
        add_version(tmp_path, "mine", "joy", promote)
    loaded = {"": "3", "@production": "3", "@3": "3", "@2": "2", "@4": "4", "@candidate": "5"}
    settings = {"starters": False, "poll_seconds": 0.05, "canary": "mine@4=0"}
    with serving(tmp_path, command=COMMAND, **settings) as server, ThreadPoolExecutor(1) as pool:

        def all_is_well():
            assert {suffix: version(server, f"mine{suffix}") for suffix in loaded} == loaded
            assert server.client.get("/readyz").status_code == 200

        all_is_well()
        (tmp_path / "hung").touch()
        until((tmp_path / "hung.met").exists)
        stuck = pool.submit(server.post, "/predict", model="mine@1", text="a")
        all_is_well()

        (tmp_path / "hung").rename(tmp_path / "down")
        until(lambda: server.metric("classmark_registry_up") == 0)
        all_is_well()
        unknown = server.post("/predict", model="other", text="a")
        for response in (stuck.result(), unknown, server.client.get("/models/mine")):
            assert "bucket" not in problem(response, 503)
        assert server.log.read_text().count("Cannot read the registry: s3://private-bucket") == 1

        (tmp_path / "down").unlink()
        until(lambda: version(server, "mine@1") == "1")
        add_version(tmp_path, "mine", "joy", promote=False)
        until(lambda: version(server, "mine@candidate") == "6")
