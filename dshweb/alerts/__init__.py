"""Incidents, and the webhooks that announce them."""
