import asyncio
import json
import subprocess
import sys

import httpx
import pandas as pd
import pytest

import classmark
from classmark import client as module
from classmark import errors
from classmark.client import AsyncClient, Client, Options, Receipt
from classmark_service.routes.estimate import Proportions
from classmark_service.schemas import ModelSummary
from tests.service.servers import add_version, serving, until

TEXTS = ["What a lovely day!", "", "I hate it", "é" * 200, "Yay", "Ugh", 'a "b"\n']


class Tap(httpx.HTTPTransport):
    """The real network. `after` sees each reply, and may spoil it."""

    def __init__(self, after=lambda reply, count: reply):
        super().__init__()
        self.after, self.sent = after, []

    def handle_request(self, request):
        self.sent.append(json.loads(request.content or "null"))
        reply = super().handle_request(request)
        reply.read()
        return self.after(reply, len(self.sent))


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(module, "sleep", taken.append)
    return taken


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("client"), models="joy", admin_keys="KEY") as running:
        running.client.headers["X-API-Key"] = "KEY"
        yield running


def test_batches_by_count_and_bytes_keep_their_order(server):
    tap = Tap()
    with Client(server.url, options=Options(2, 100), transport=tap) as client:
        found = client.predict("joy", iter(TEXTS), top_k=1)
        assert [len(each["texts"]) for each in tap.sent] == [2, 1, 1, 2, 1]
        assert found.predictions == server.predictions(model="joy", texts=TEXTS, top_k=1)
        explained = server.predictions("/explain", model="joy", texts=TEXTS, label="joy")
        assert client.explain("joy", TEXTS, "joy").predictions == explained
        assert len(client.predict("joy", "One text").predictions) == 1
        assert client.predict("joy", [], target_precision=0.9).promise["target"] == 0.9
        texts = ["The bus leaves at noon", "I hate this"]
        found = client.predict("joy", texts, target_recall={"joy": 0.99})
        assert found.recall_promises["joy"]["promised"]
        assert found.predictions == classmark.load("joy").predict(
            texts, target_recall={"joy": 0.99}
        )
        assert "'joy'" in found.predictions[0]["reason"]
        estimate = client.estimate("joy", TEXTS)
        assert estimate == server.post("/estimate", model="joy", texts=TEXTS).json()
        assert "joy" in [model["name"] for model in client.models()]
    assert module.Estimate.__annotations__.keys() == Proportions.model_fields.keys()
    assert module.ModelSummary.__annotations__.keys() == ModelSummary.model_fields.keys()


def test_a_promotion_does_not_split_a_call(keyed):
    def promote(reply, count):
        if count == 1:
            add_version(keyed.log.parent, "joy", "joy")
            until(lambda: keyed.post("/predict", model="joy", text="a").json()["version"] == "3")
        return reply

    with Client(keyed.url, "KEY", Options(2), Tap(promote)) as client:
        assert client.predict("joy", TEXTS).version == "2"
        assert client.predict("joy", TEXTS).version == "3"


def test_lost_replies_store_and_erase_once(keyed, pauses):
    def lose(reply, count):
        if count % 2:
            raise httpx.ReadError("Lost.")
        return reply

    ids = ["..", "a/b?c#d %2F é", "c"]
    items = [{"text": f"text {id}", "label": "joy", "id": id} for id in ids]
    with (
        Client(keyed.url, "KEY", Options(2), Tap(lose)) as shaky,
        Client(keyed.url, "KEY") as sound,
    ):
        assert shaky.feedback("joy", items, source="ana").ids == ids
        assert sound.feedback("joy", items) == Receipt(ids, 0)
        for id in ids:
            shaky.delete("joy", id)
            with pytest.raises(errors.NotFoundError, match="no feedback with that id"):
                sound.delete("joy", id)
        assert sound.feedback("joy", items).stored == 3
    assert len(pauses) == 5


def test_retries_back_off_heed_retry_after_and_end(server, pauses):
    busy = Tap(
        lambda _, count: httpx.Response(503, headers={"Retry-After": "3"} if count == 1 else {})
    )
    with (
        Client(server.url, options=Options(retries=4), transport=busy) as client,
        pytest.raises(errors.UnavailableError, match="503"),
    ):
        client.models()
    assert len(busy.sent) == 5
    assert 3 < pauses[0] < 3.3
    assert 0.25 <= pauses[1] <= 0.5 <= pauses[2] <= 1 <= pauses[3] <= 2


def test_refusals_carry_their_detail_and_are_not_retried(keyed, pauses):
    with Client(keyed.url, "KEY\n", Options(1)) as client, Client(keyed.url) as stranger:
        with pytest.raises(errors.NotFoundError, match="Models: joy"):
            client.predict("nothing", "a")
        with pytest.raises(errors.InputError, match=r"first 1 went through.*no such label"):
            client.feedback("joy", [{"text": "a"}, {"text": "b", "label": "jyo"}])
        with pytest.raises(errors.InputError, match="JSON"):
            client.predict("joy", "\ud800")
        with pytest.raises(errors.ClassmarkError, match="valid key"):
            stranger.models()
    with pytest.raises(errors.InputError, match="printable"):
        Client(keyed.url, "K\nEY")
    assert not pauses


def test_a_column_is_taken_and_a_table_refused(server):
    frame = pd.DataFrame({"text": ["What a lovely day!", None]}, index=[7, 3])
    with Client(server.url) as client:
        found = client.predict("joy", frame["text"]).to_frame(frame.index)
        assert found["label"].dropna().to_dict() == {7: "joy"}
        for call in (client.predict, client.explain, client.estimate, client.feedback):
            with pytest.raises(errors.InputError, match="whole DataFrame"):
                call("joy", frame)


def test_the_async_client_batches_retries_and_answers_alike(keyed):
    class LosesTheFirstReply(httpx.AsyncHTTPTransport):
        count = 0

        async def handle_async_request(self, request):
            reply = await super().handle_async_request(request)
            await reply.aread()
            self.count += 1
            if self.count == 1:
                raise httpx.ReadError("Lost.")
            return reply

    async def use():
        transport = LosesTheFirstReply()
        async with AsyncClient(keyed.url, "KEY", Options(4), transport) as client:
            found = await client.predict("joy", TEXTS, top_k=1)
            assert transport.count == 3
            receipt = await client.feedback("joy", [{"text": "awaited", "label": "joy"}])
            await client.delete("joy", receipt.ids[0])
            with pytest.raises(errors.NotFoundError):
                await client.delete("joy", receipt.ids[0])
            others = client.explain("joy", TEXTS), client.estimate("joy", TEXTS), client.models()
            return [found, *await asyncio.gather(*others)]

    with Client(keyed.url, "KEY") as client:
        assert asyncio.run(use()) == [
            client.predict("joy", TEXTS, top_k=1),
            client.explain("joy", TEXTS),
            client.estimate("joy", TEXTS),
            client.models(),
        ]


def test_it_imports_nothing_heavy():
    code = "import sys, classmark.client; assert not {'numpy', 'numba'} & sys.modules.keys()"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_labels_that_are_numbers_are_spelt_as_training_spells_them(keyed):
    tap = Tap()
    labels = [7, pd.Series([7]).iloc[0], 7.0, True]
    items = [{"text": f"Text {at}", "label": x, "new_label": True} for at, x in enumerate(labels)]
    with Client(str(keyed.client.base_url), "KEY", transport=tap) as client:
        receipt = client.feedback("joy", items)
        for key in receipt.ids:
            client.delete("joy", key)
    assert receipt.stored == 4
    assert [item["label"] for item in tap.sent[0]["items"]] == ["7", "7", "7", "true"]
    assert items[0]["label"] == 7
