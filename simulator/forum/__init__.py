"""Simulates a forum community, with injected incidents."""

from simulator.forum.simulation import ForumParameters, generate_events

__all__ = ["ForumParameters", "generate_events"]
