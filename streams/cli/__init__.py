"""The command line. A command parses its options, calls a query or service, and renders."""
