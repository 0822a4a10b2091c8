"""The default listen address, in a module that the CLI can import without aiohttp."""

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8750
