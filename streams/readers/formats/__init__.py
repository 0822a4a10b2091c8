"""One reader module per log or export format. `registry.FormatSpec` defines their interface."""
