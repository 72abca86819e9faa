"""Sentence encoders, run by ONNX Runtime. Importing this loads none of their libraries."""

from classmark.encoder.cache import cached_embeddings
from classmark.encoder.runtime import Encoder, Vectors, open_encoder

__all__ = ["Encoder", "Vectors", "cached_embeddings", "open_encoder"]
