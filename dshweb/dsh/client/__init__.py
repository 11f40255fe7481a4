"""DSH's own files on a member's machine. Nothing here needs Django, a database or the master key."""
