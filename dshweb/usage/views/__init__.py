"""The pages of the usage domain."""
