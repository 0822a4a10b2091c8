"""Errors, protocols, serialization and batching, for every other package."""
