"""Batch jobs over the store, which run on demand or on a schedule, apart from the stream."""
