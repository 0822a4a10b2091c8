"""Tokenisation and word extraction, shared by all models."""
