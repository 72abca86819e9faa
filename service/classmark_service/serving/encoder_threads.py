"""Threads for models with an encoder, so that fast models never queue behind one."""

from classmark_service.serving.threads import Threads

# The most in a small request. A larger one runs in slices of this many texts.
MAX_TEXTS = 32
_MAX_CHARACTERS = 1 << 13


def is_small(texts: list[str]) -> bool:
    return len(texts) <= MAX_TEXTS and sum(map(len, texts)) <= _MAX_CHARACTERS


class EncoderThreads:
    """Keeps a thread for small requests, so that they do not wait for large ones."""

    def __init__(self) -> None:
        self._small = Threads(1, "encoder-small")
        self._large = Threads(2, "encoder")

    def for_request(self, texts: list[str]) -> Threads:
        return self._small if is_small(texts) else self._large

    def stop(self) -> None:
        for threads in (self._small, self._large):
            threads.shutdown(wait=False, cancel_futures=True)
