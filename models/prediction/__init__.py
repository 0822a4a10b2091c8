"""Prediction of the rooms and topics in which a user will post."""
