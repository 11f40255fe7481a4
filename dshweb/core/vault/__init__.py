"""Encryption of everything secret that is stored."""
