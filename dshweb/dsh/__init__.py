"""Sharing entries with members' DSH installs, tracking their machines, and importing their set-ups."""
