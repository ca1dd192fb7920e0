"""Benchmarks against other tools and other revisions. docs/performance.md has the method."""
