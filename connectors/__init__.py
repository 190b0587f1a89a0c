"""The outside world: sources, post formats and alert destinations."""
