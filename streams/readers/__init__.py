"""Readers that convert log files and platform exports to events."""
