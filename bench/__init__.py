"""Benchmarks of ktjit against plain CPython and other JITs. See README.md."""
