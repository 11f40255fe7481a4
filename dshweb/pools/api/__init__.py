"""The API for key pools."""
