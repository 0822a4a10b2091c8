"""The JSON API, which docs/reference/api.md describes. It reads only the store."""
