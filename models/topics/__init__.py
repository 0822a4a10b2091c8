"""The tag-topic model of Tsai (2011), with online and batch inference."""
