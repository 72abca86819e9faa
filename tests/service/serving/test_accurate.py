from concurrent.futures import ThreadPoolExecutor

from classmark.model import Model
from classmark.registry import Registry
from classmark.settings import Settings
from tests.encoders import accurate_tree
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
