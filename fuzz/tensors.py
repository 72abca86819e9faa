"""A binary tensor is refused as bad input, or its texts pack back into the very same bytes."""

from contextlib import suppress

import orjson
from hypothesis import strategies as st

from classmark.errors import InputError
from classmark_service.protocols.open_inference import _pack, decode
from classmark_service.settings import ServiceSettings

SETTINGS = ServiceSettings(max_texts=5)
odd = st.sampled_from([-1, 0, 1, 2, 6, 2**32, 2**63, 1.0, "1", True, None, [], [1, 1], [[1]], {}])
headers = st.text("0123456789-+ _²٣", max_size=20) | st.just("9" * 5000) | st.none()


@st.composite
def _requests(draw):
    """A right request, of which each part may be spoilt."""

    def mostly(right, wrong):
        return right if draw(st.integers(0, 5)) < 5 else draw(wrong)

    texts = draw(st.lists(st.text(max_size=6), max_size=6))
    data = _pack(texts)
    at = draw(st.integers(0, len(data)))
    data = (
        data[:at] + mostly(b"", st.binary(max_size=5)) + data[at + mostly(0, st.integers(1, 5)) :]
    )
    tensor = {
        "name": "text",
        "datatype": "BYTES",
        "shape": mostly([len(texts)], odd | st.lists(odd, max_size=3)),
        "parameters": mostly({"binary_data_size": mostly(len(data), odd)}, odd),
        "data": mostly(None, odd | st.just(texts)),
    }
    head = mostly(b"", st.just(b"\xef\xbb\xbf")) + orjson.dumps({"inputs": [tensor]})
    return head + data, mostly(str(len(head) + mostly(0, st.integers(-5, 5))), headers)


cases = _requests()


def check(case):
    body, header = case
    with suppress(InputError):
        asked, texts = decode(bytearray(body), header, SETTINGS)
        assert len(texts) == asked.inputs[0].shape[0] <= SETTINGS.max_texts
        if asked.inputs[0].data is None:
            assert _pack(texts) == body[len(body) if header is None else int(header) :]
