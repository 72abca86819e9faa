"""Results as Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    """A measured value beside its target."""

    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None
    unit: str = "x"

    def row(self) -> list[str]:
        bounds = {"at least": self.at_least, "at most": self.at_most}
        target = ", ".join(f"{k} {v:g}{self.unit}" for k, v in bounds.items() if v is not None)
        met = (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )
        return [self.name, f"{self.value:.2f}{self.unit}", target, "yes" if met else "**no**"]


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def print_checks(checks: Iterable[Check]) -> None:
    print_table(["Check", "Measured", "Target", "Met"], (check.row() for check in checks))
