"""A .dic file is refused as bad input, or it makes a model that answers."""

import logging
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import strategies as st

from classmark.artifacts.manifest import About
from classmark.errors import InputError
from classmark.model import Model
from classmark_training.data.dictionaries import read_dictionaries
from classmark_training.methods.lexicon import build
from classmark_training.options import TrainOptions
from fuzz.tokens import PIECES

logging.disable(logging.WARNING)

parts = st.sampled_from(
    [*PIECES, *"%*12\t\r\x1c\x85\xa0＊²", "<of>1/2", "(1 2)1", "x" * 99, "a " * 9]
)
junk = st.lists(parts, max_size=5).map("".join)
categories = st.sampled_from(["1\tjoy\n2\tfear (Fear)"] * 3) | junk.map("1\t{}\n2 b".format) | junk
entries = st.builds("{}{}".format, junk, st.sampled_from(["\t1", "*\t2", " 1 2", "*\t1\t2"]))
files = st.builds("%\n{}\n%\n{}".format, categories, st.lists(entries, max_size=4).map("\n".join))
cases = st.tuples(files, st.sampled_from(["utf-8", "utf-8", "utf-16", "cp1252"]))


def check(case):
    text, encoding = case
    with tempfile.TemporaryDirectory() as folder, suppress(InputError):
        path = Path(folder, "words.dic")
        path.write_bytes(text.encode(encoding, "replace"))
        read = read_dictionaries([path])
        model = Model(build("test", read, None, [], TrainOptions(), About()))
        for reply in model.explain([text, *(entry for _, own in read for entry in own)]):
            assert all(0 <= share <= 1 for share in reply["categories"].values())
