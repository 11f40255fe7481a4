from typing import Any

from django.core.cache.backends.db import DatabaseCache

from dshweb.core.db.locks import write_lock


class LockedCache(DatabaseCache):
    """Without the write lock, two workers can both `add` one key, and a failed write goes unnoticed."""

    def add(self, *args: Any, **kwargs: Any) -> bool:
        with write_lock():
            return super().add(*args, **kwargs)

    def set(self, *args: Any, **kwargs: Any) -> None:
        with write_lock():
            super().set(*args, **kwargs)
