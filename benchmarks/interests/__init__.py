"""Quality benchmarks for interest groups and prediction."""
