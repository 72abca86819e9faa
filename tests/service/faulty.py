"""`classmark serve`, with faults that a test turns on by making files in CLASSMARK_HOME."""

import os
import sys
import time
from pathlib import Path

from classmark.errors import UnavailableError
from classmark.model import Model
from classmark.registry.storage import Storage

COMMAND = [sys.executable, __file__, "serve"]


def hold(flag):
    while flag.exists():
        flag.with_suffix(".met").touch()
        time.sleep(0.02)


def reaching(method, home):
    def call(*arguments):
        hold(home / "hung")
        if (home / "down").exists():
            raise UnavailableError(f"s3://private-bucket failed at {time.time()}.")
        return method(*arguments)

    return call


def answering(method, home):
    def call(model, texts, *arguments):
        if texts and texts[0].startswith("crash"):
            try:
                raise KeyError(texts[0])
            except KeyError as error:
                raise ValueError(texts) from error
        if texts and texts[0].startswith("wait"):
            hold(home / "busy")
        return method(model, texts, *arguments)

    return call


if __name__ == "__main__":
    from importlib.metadata import entry_points

    home = Path(os.environ["CLASSMARK_HOME"])
    Storage.get, Storage.children = reaching(Storage.get, home), reaching(Storage.children, home)
    Model.answer = answering(Model.answer, home)
    entry_points(group="console_scripts")["classmark"].load()()
