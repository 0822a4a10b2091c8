"""Per-user post histories by room, topic and time, and alias resolution."""
