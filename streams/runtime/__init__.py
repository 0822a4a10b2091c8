"""The runtimes that drive the monitor, embedded or on Kafka, and their metrics and health."""
