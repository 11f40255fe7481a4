"""Django's database sessions, stored under a hash of their cookie, so that a copy of the database signs nobody in."""

import hashlib
from typing import Any

from django.contrib.sessions.backends import db
from django.contrib.sessions.base_session import AbstractBaseSession
from django.utils import timezone


def _hash(session_key: str | None) -> str:
    return hashlib.sha256((session_key or "").encode()).hexdigest()[:40]


class SessionStore(db.SessionStore):
    """Only the synchronous methods are overridden, since no view is asynchronous."""

    def load(self) -> dict[str, Any]:
        session = self.model.objects.filter(pk=_hash(self.session_key), expire_date__gt=timezone.now()).first()
        if session is None:
            self._session_key = None
        return self.decode(session.session_data) if session else {}

    def exists(self, session_key: str) -> bool:
        return super().exists(_hash(session_key))

    def create_model_instance(self, data: dict[str, Any]) -> AbstractBaseSession:
        session = super().create_model_instance(data)
        session.session_key = _hash(session.session_key)
        return session

    def delete(self, session_key: str | None = None) -> None:
        super().delete(_hash(session_key or self.session_key))
