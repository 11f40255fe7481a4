"""Every request that leaves dshweb, and the guard on where it may go."""
