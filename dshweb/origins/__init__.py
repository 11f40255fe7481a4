"""The addresses, beside a vendor's own, that admins have approved for its keys."""
