"""Benchmark cases, one module a feature."""
