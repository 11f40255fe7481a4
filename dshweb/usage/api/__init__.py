"""The API for usage, forecasts, calls and the audit log."""
