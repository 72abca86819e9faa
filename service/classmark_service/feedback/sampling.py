"""Samples the texts that are predicted, for the pool."""

import random
import threading
from collections.abc import Sequence

from classmark.feedback import Entry, Submission

SOURCE = "sampled"
_MAX_TEXTS, _MAX_CHARACTERS = 2_000, 4 << 20


class Sampler:
    """Holds texts until they are taken. When it is full, it drops what comes."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._lock = threading.Lock()
        self._held: dict[str, list[Entry]] = {}
        self._texts = self._characters = 0

    def offer(self, model: str, texts: Sequence[str]) -> None:
        with self._lock:
            for text in texts:
                if self._texts >= _MAX_TEXTS:
                    return
                fits = self._characters + len(text) <= _MAX_CHARACTERS
                if random.random() < self._rate and fits and text.strip():
                    self._held.setdefault(model, []).append(Entry(text, source=SOURCE))
                    self._texts += 1
                    self._characters += len(text)

    def take(self) -> list[Submission]:
        with self._lock:
            held, self._held = self._held, {}
            self._texts = self._characters = 0
        return [Submission(model, entries) for model, entries in held.items()]
