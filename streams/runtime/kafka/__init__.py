"""The Kafka runtime: producers, Faust workers and the recorder."""
