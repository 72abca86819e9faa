"""Teachers: slow learners that label the pool, for the fast linear model to learn from."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class Teacher:
    """The function is imported on first use, so that `--help` can list teachers quickly."""

    function: str  # From a `Lesson` to unlabelled rows x leaves. A row of zeros is left out.
    # `auto` skips a teacher if the options do not give it these.
    needs_encoder: bool = False  # Word vectors that suit the texts will do.
    min_text_columns: int = 1

    def __call__(self, lesson: Any) -> Any:
        return resolve_name(f"{__name__}.{self.function}")(lesson)


# `auto` tries them in this order, and prefers an earlier one unless a later is clearly better.
TEACHERS = {
    "kernel-ridge": Teacher("ridge:kernel_ridge", needs_encoder=True),
    "ngram-ridge": Teacher("ridge:ngram_ridge"),
    "sgt": Teacher("sgt:sgt"),
    "co-training": Teacher("co_training:co_training", min_text_columns=2),
    "self-training": Teacher("self_training:self_training"),
}
METHODS = ("auto", "supervised", *TEACHERS)
