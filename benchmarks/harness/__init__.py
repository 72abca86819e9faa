"""What the benchmarks share: data, timing, servers, load and tables."""
