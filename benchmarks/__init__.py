"""Each module here is one benchmark: run it with `scripts/benchmark NAME`."""
