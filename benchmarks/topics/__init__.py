"""Quality benchmarks for the topic models and thread clustering, with third-party baselines."""
