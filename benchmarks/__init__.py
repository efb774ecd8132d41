"""Benchmarks. Each module is a command: see docs/benchmarks.md."""
