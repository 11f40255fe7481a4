"""The API for plugins and entries."""
