"""The composition roots and services behind the commands, and the combined settings."""
