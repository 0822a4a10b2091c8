"""Training and evaluation of the conversation model."""
