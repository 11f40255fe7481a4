"""The pages of the entries domain."""
