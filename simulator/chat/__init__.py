"""Simulates a chat community, with injected incidents."""

from simulator.chat.simulation import ChatParameters, generate_events

__all__ = ["ChatParameters", "generate_events"]
