"""Splits a text into an encoder's tokens.

This works with both interfaces of the tokenizers library, because installing sentence-transformers
replaces its version 1 with a version 0.
"""

import re
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

import orjson

_SURROGATE = re.compile("[\ud800-\udfff]")


def plain(text: str) -> str:
    """Collapses whitespace, and replaces what UTF-8 cannot hold."""
    return " ".join(_SURROGATE.sub("\ufffd", text).split())


class Tokenizer:
    """Never pads or cuts. `opening` and `closing` are the special tokens that go around a text."""

    def __init__(self, file: Path) -> None:
        self._file = file
        loaded = import_module("tokenizers").Tokenizer.from_file(str(file))
        if hasattr(loaded, "compile"):
            loaded.padding = loaded.truncation = None
            loaded = loaded.compile()
            self._encode = partial(loaded.encode, encode_special_tokens=True)
        else:
            loaded.no_padding()
            loaded.no_truncation()
            loaded.encode_special_tokens = True
            self._encode = partial(loaded.encode)
        self._decode = loaded.decode
        bare, framed = self.ids("a"), loaded.encode("a").ids
        start = framed.index(bare[0])
        self.opening: list[int] = framed[:start]
        self.closing: list[int] = framed[start + len(bare) :]

    def ids(self, text: str) -> list[int]:
        """Tokenises a text, and treats a literal [SEP] in it as ordinary text."""
        found: list[int] = self._encode(plain(text), add_special_tokens=False).ids
        return found

    def words(self) -> Iterator[str]:
        """Yields the vocabulary's whole words in its own order, mostly the commonest first."""
        stored = orjson.loads(self._file.read_bytes())["model"]["vocab"]
        for number in range(len(stored)):
            word = self._decode([number]).strip()
            # Within a text, a word's ending is not written with the token that it has alone.
            if word.isalpha() and self.ids(f"a {word}")[-1] == number:
                yield word

    def holds_whole(self, word: str) -> bool:
        ids = self.ids(word)
        # Decoding drops the token for an unknown word, which is a special one.
        return len(ids) == 1 and bool(self._decode(ids))
