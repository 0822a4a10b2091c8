"""The events, results, batch and model base class that every model shares."""
