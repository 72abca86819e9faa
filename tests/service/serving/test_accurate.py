import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from classmark.encoder import Encoder, open_encoder
from classmark.model import Model
from classmark.registry import Registry
from classmark.settings import Settings
from classmark_service.serving.encoder_batching import Batcher
from tests.encoders import accurate_tree, tiny_encoder
from tests.samples import topic_rows
from tests.service.servers import problem, serving

TEXTS = ["", "physician", *(text for text, _ in topic_rows(70, seed=1))]


def test_concurrent_and_large_requests_match_the_library(home):
    registry = Registry(Settings(home=home))
    registry.promote(registry.add(accurate_tree(), lambda _: "A card.", {}), "A test.")
    expected = Model(accurate_tree()).explain(TEXTS)
    with serving(home, models="test") as server, ThreadPoolExecutor(8) as threads:

        def explain(text):
            return server.predictions("/explain", model="test", text=text)[0]

        assert list(threads.map(explain, TEXTS)) == expected
        assert server.predictions("/explain", model="test", texts=TEXTS) == expected
        assert server.predictions(model="test", texts=[]) == []
        problem(server.post("/explain", model="test", text="wheat", label="farms"), 422)
        assert server.metric("classmark_predictions_total") == 2 * len(TEXTS)


def test_waiting_requests_share_a_batch_and_fail_or_leave_alone(monkeypatch):
    encoder, batcher = open_encoder(str(tiny_encoder())), Batcher()
    texts = ["wheat", "nurse", "wheat"]
    expected, embed, batches = encoder.embed(texts), Encoder.embed, []
    begun, released = threading.Event(), threading.Event()

    def held(self, texts, threads):
        batches.append(texts)
        begun.set()
        assert released.wait(30), "The event loop was held up."
        return embed(self, texts, threads)

    def send(text, work=np.ravel):
        return asyncio.create_task(batcher.together(encoder, [text], work))

    async def requests():
        first = send("exam")
        await asyncio.to_thread(begun.wait, 30)
        failing, leaving, *others = send("dairy", lambda _: 1 / 0), send("farm"), *map(send, texts)
        await asyncio.sleep(0)
        leaving.cancel()
        await asyncio.wait([leaving])
        released.set()
        with pytest.raises(ZeroDivisionError):
            await failing
        return (await asyncio.gather(first, *others))[1:]

    monkeypatch.setattr(Encoder, "embed", held)
    assert np.array_equal(asyncio.run(requests()), expected)
    assert batches == [["exam"], ["dairy", "wheat", "nurse"]]
    batcher.stop()
