"""Per-post and per-account features, for detectors, rules and `describe`."""
