"""One module for each service that alerts are delivered to. Each defines a `NOTIFIER`."""
