"""End-to-end speed benchmarks for each of hubbub's user-facing interfaces."""
