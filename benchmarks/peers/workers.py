"""Starts each peer that runs in a process of its own, once, after installing it."""

from functools import cache

from benchmarks.peers.environments import Worker, install


@cache
def small_text() -> Worker:
    python = install("small-text", "small-text==1.4.1")
    return Worker(python, "benchmarks.peers.small_text_learner")


@cache
def model2vec() -> Worker:
    """Distilling needs PyTorch, so a quick run leaves this peer out."""
    python = install("model2vec", "model2vec[distill,train]==0.13.0", "scikit-learn", torch=True)
    return Worker(python, "benchmarks.peers.model2vec_classifier")
