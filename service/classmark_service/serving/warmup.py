"""Gets kernels compiled before the first request."""

import logging
import subprocess
import sys

from classmark.kernels import attribution, replies, tree
from classmark.kernels.compiler import awaits_caching
from classmark.model import Model
from classmark_service.metrics import meters
from classmark_service.metrics.shared_counters import CounterFolder
from classmark_service.schemas.parsing import load_in_pieces

log = logging.getLogger(__name__)


def warm(model: Model) -> None:
    model.predict("A text to warm up with.")
    model.explain("A text to warm up with.")
    meters.Meter(model, CounterFolder(None))
    load_in_pieces(b"{}", 1)


def compile_elsewhere(reference: str, encoded: bool) -> None:
    """Fills an empty cache from another process: a compiler keeps 100 MB for as long as it lives.

    If that fails, loading the model here meets the same fault, and reports it.
    """
    kernels = [
        attribution.attribute,
        replies.write,
        meters.add,
        *([tree.calibrate] if encoded else []),
    ]
    if any(map(awaits_caching, kernels)):
        log.info("Compiling the kernels. That takes up to a minute, on the first start only.")
        subprocess.run(
            [sys.executable, "-m", __name__, reference], capture_output=True, check=False
        )


if __name__ == "__main__":
    import classmark

    warm(classmark.load(sys.argv[1]))
