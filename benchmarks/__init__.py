"""The benchmarks behind docs/figures.md. In the repository's root, run `python -m benchmarks --help`."""
