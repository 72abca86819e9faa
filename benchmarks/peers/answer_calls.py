"""The other end of `environments.Worker`: answers pickled calls to the module that it is given."""

import os
import pickle
import sys
from importlib import import_module


def main(name: str) -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not end up among the replies.
    module = import_module(name)
    while sys.stdin.buffer.peek():
        function, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(getattr(module, function)(*arguments), replies)
        replies.flush()


if __name__ == "__main__":
    main(sys.argv[1])
