"""Entries: `getSnapshot`, `set`, `unset` and `mutate`, and the probe."""

from typing import Any, Literal, Self

from ninja import Router, Status
from pydantic import Field, model_validator

from dshweb.core.api import EDIT, ApiRequest, RequestBody
from dshweb.entries import history, snapshots, store
from dshweb.entries.snapshots import Snapshot
from dshweb.schemaforms.documents import ConfigOp
from dshweb.search import connection_test
from dshweb.search.engine import run_on_engine
from providers.replies import Json

router = Router()

MAX_OPS = 10_000


class NewEntry(RequestBody):
    id: str
    plugin: str
    base: dict[str, Any] | None = None
    enabled: bool = False


class FencedBody(RequestBody):
    expected_revision: int = Field(ge=0)


class Switch(FencedBody):
    enabled: bool | None = None


class OpBody(RequestBody):
    op: Literal["set", "unset", "remove"]
    path: list[str | int]
    value: Any = None

    @model_validator(mode="after")
    def _set_has_a_value(self) -> Self:
        if self.op == "set" and "value" not in self.model_fields_set:
            raise ValueError("set needs a value")
        return self


class Mutation(FencedBody):
    ops: list[OpBody] = Field(max_length=MAX_OPS)


class Restoration(FencedBody):
    revision: int = Field(ge=1)


class ConnectionTestBody(RequestBody):
    ops: list[OpBody] = []
    key: str | None = None
    query: str | None = None


@router.get("/entries", auth=EDIT)
def list_entries(request: ApiRequest) -> list[Json]:
    return [_shown(request, entry) for entry in snapshots.list_entries().values()]


@router.post("/entries", auth=EDIT, response={201: Json})
def create_entry(request: ApiRequest, body: NewEntry) -> Status[Json]:
    return Status(
        201, _shown(request, store.create(body.id, body.plugin, body.base, enabled=body.enabled, by=request.auth))
    )


@router.get("/entries/{row_id}", auth=EDIT)
def get_snapshot(request: ApiRequest, row_id: str) -> Json:
    return _shown(request, snapshots.get_snapshot(row_id))


@router.patch("/entries/{row_id}", auth=EDIT)
def switch_entry(request: ApiRequest, row_id: str, body: Switch) -> Json:
    enabled = snapshots.get_snapshot(row_id).enabled if body.enabled is None else body.enabled
    return _shown(request, store.switch(row_id, enabled, seen=body.expected_revision, by=request.auth))


@router.delete("/entries/{row_id}", auth=EDIT, response={204: None})
def delete_entry(request: ApiRequest, row_id: str, body: FencedBody) -> Status[None]:
    store.delete(row_id, seen=body.expected_revision, by=request.auth)
    return Status(204, None)


@router.post("/entries/{row_id}/mutate", auth=EDIT)
def mutate(request: ApiRequest, row_id: str, body: Mutation) -> Json:
    """Apply every operation or none. 409 if the revision is stale; 422 if the result would be invalid."""
    return _shown(request, store.mutate(row_id, _ops(body.ops), seen=body.expected_revision, by=request.auth))


@router.get("/entries/{row_id}/history", auth=EDIT)
def list_revisions(request: ApiRequest, row_id: str, before: int | None = None) -> list[Json]:
    """Up to 50 revisions, newest first; `before` gives earlier ones. A secret shows only as changed."""
    entry = snapshots.get_snapshot(row_id)
    last = entry.revision if before is None else max(0, min(entry.revision, before - 1))
    return [
        {
            "revision": step.revision.number,
            "author": step.revision.author and step.revision.author.name,
            "at": step.revision.at,
            "action": step.revision.action,
            "changes": [
                {"path": change.path, "before": change.before, "after": change.after, "secret": change.secret}
                for change in step.changes
            ],
        }
        for step in reversed(history.steps(entry, last - 49, last))
    ]


@router.post("/entries/{row_id}/restore", auth=EDIT)
def restore(request: ApiRequest, row_id: str, body: Restoration) -> Json:
    """Write an earlier revision's settings as a new one, with today's secrets."""
    return _shown(request, store.restore(row_id, body.revision, seen=body.expected_revision, by=request.auth))


@router.post("/entries/{row_id}/probe", auth=EDIT)
def probe_entry(request: ApiRequest, row_id: str, body: ConnectionTestBody = ConnectionTestBody()) -> Json:  # noqa: B008 (ninja's optional body)
    """Run one real search on a draft, saving nothing. A failed search is a 200 with `ok` false."""
    entry = connection_test.prepare(snapshots.get_snapshot(row_id), _ops(body.ops), body.key or "")
    outcome = run_on_engine(request, connection_test.run, entry, body.query or "", by=request.auth)
    answer = {
        "ok": outcome.failure is None,
        "message": outcome.message,
        "milliseconds": outcome.milliseconds,
        "key": outcome.key or None,
        "mode": entry.source.value,
        "credits": outcome.credits,
        "attempts": [{"key": attempt.key_name, "outcome": attempt.outcome} for attempt in outcome.attempts],
    }
    if failure := outcome.failure:
        answer |= {"code": failure.advice.code, "cause": failure.cause, "remedy": failure.remedy}
    return answer | (outcome.results.as_json() if outcome.results else {})


def _ops(operations: list[OpBody]) -> list[ConfigOp]:
    return [ConfigOp(operation.op, tuple(operation.path), operation.value) for operation in operations]


def _shown(request: ApiRequest, entry: Snapshot) -> Json:
    return entry.public(writable=store.may_write(request.auth, entry))
