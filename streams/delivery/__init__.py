"""Delivers alerts from the outbox to the services in `registry`."""
