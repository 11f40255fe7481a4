"""JSON Schema to fields, form data to operations, and secret paths. Pure functions."""
