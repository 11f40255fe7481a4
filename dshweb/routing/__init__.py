"""Which entry answers a call, and why none can."""
