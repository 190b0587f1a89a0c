"""The wiring: configuration, counting, analysis, the store, the web and the command line."""
