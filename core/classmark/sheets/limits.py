"""Limits on the size of a table."""

from pathlib import Path

from classmark.errors import LimitError

MAX_CHARACTERS = 32_000_000
MAX_COLUMNS = 16_384
BATCH_CHARACTERS = 8_000_000

# Guards against compression bombs; prose compresses about 4 to 1. Small files are exempt.
MAX_EXPANSION = 100
FREE_BYTES = 256_000_000


def check_expansion(path: Path, unpacked: int) -> None:
    if unpacked > max(FREE_BYTES, MAX_EXPANSION * path.stat().st_size):
        raise LimitError(
            f"{path} unpacks to over {FREE_BYTES // 10**6} MB and over {MAX_EXPANSION} times its "
            "size, which is the limit. If you trust it, save it as uncompressed CSV."
        )


def check_width(path: Path, width: int) -> None:
    if width > MAX_COLUMNS:
        raise LimitError(f"{path} has over {MAX_COLUMNS:,} columns. Keep only those you need.")


def too_long(path: Path, place: str, advice: str = "Split or shorten it.") -> LimitError:
    return LimitError(f"{path}, {place}: over the limit of {MAX_CHARACTERS:,} characters. {advice}")
