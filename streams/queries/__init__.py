"""Typed reads of the store, shared by the command line, the HTTP API and exports."""
