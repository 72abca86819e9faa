"""Sentence encoders. Importing this loads none of the libraries that run them."""

from classmark.encoder.base import Encoder, Vectors
from classmark.encoder.cache import cached_embeddings
from classmark.encoder.opening import open_encoder

__all__ = ["Encoder", "Vectors", "cached_embeddings", "open_encoder"]
