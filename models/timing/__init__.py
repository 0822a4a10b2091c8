"""Infers groups of conversation partners from post timestamps alone."""
