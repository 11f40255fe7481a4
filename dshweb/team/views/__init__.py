"""The pages of the team domain."""
