"""Teachers: slow learners that label the pool, for the fast linear model to learn from."""

from classmark_training.teachers.base import Teacher
from classmark_training.teachers.self_training import self_training

TEACHERS: dict[str, Teacher] = {"self-training": self_training}
