"""The benchmarks behind docs/figures.md, and the training of the shipped weights.

Harnesses that the tests also use are in tests/support/.
"""
