"""Live sources, which read chat platforms and growing logs as events."""
