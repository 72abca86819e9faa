"""Teachers: slow learners that label the pool, for the fast linear model to learn from."""

from classmark_training.teachers.base import Teacher
from classmark_training.teachers.co_training import co_training
from classmark_training.teachers.ridge import kernel_ridge, ngram_ridge
from classmark_training.teachers.self_training import self_training
from classmark_training.teachers.sgt import sgt

TEACHERS: dict[str, Teacher] = {
    "kernel-ridge": kernel_ridge,
    "ngram-ridge": ngram_ridge,
    "sgt": sgt,
    "co-training": co_training,
    "self-training": self_training,
}
