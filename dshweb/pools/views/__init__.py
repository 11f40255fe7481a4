"""The pages of the pools domain."""
