"""Conversation disentanglement: links each post to its parent as it arrives."""
