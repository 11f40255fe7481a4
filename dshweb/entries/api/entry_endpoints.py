"""Operations on entries: reading and writing their settings, their history, and the connection test."""

from dshweb.core.api import EDIT, ApiRequest, ApiRouter
from dshweb.entries import history, loading, store
from dshweb.entries.api import entry_schemas as schemas
from dshweb.entries.api.entry_schemas import EntryResponse
from dshweb.schemaforms.documents import ConfigOp
from dshweb.search import connection_test
from dshweb.search.engine import run_on_engine

router = ApiRouter()

REVISIONS_PER_PAGE = 50
_NO_CHANGES = schemas.ConnectionTestBody()


@router.get("/entries", auth=EDIT)
def list_entries(request: ApiRequest) -> list[EntryResponse]:
    return [EntryResponse.of(entry, request.auth) for entry in loading.list_entries().values()]


@router.post("/entries", auth=EDIT, response={201: EntryResponse})
def create_entry(request: ApiRequest, body: schemas.NewEntry) -> EntryResponse:
    entry = store.create(body.id, body.plugin, body.base, enabled=body.enabled, by=request.auth)
    return EntryResponse.of(entry, request.auth)


@router.get("/entries/{row_id}", auth=EDIT)
def get_entry(request: ApiRequest, row_id: str) -> EntryResponse:
    return EntryResponse.of(loading.get_snapshot(row_id), request.auth)


@router.patch("/entries/{row_id}", auth=EDIT)
def switch_entry(request: ApiRequest, row_id: str, body: schemas.Switch) -> EntryResponse:
    entry = store.switch(row_id, body.enabled, seen=body.expected_revision, by=request.auth)
    return EntryResponse.of(entry, request.auth)


@router.delete("/entries/{row_id}", auth=EDIT, response={204: None})
def delete_entry(request: ApiRequest, row_id: str, body: schemas.FencedBody) -> None:
    store.delete(row_id, seen=body.expected_revision, by=request.auth)


@router.post("/entries/{row_id}/mutate", auth=EDIT)
def mutate(request: ApiRequest, row_id: str, body: schemas.Mutation) -> EntryResponse:
    """Apply every operation or none. 409 if the revision is stale; 422 if the result would be invalid."""
    entry = store.mutate(row_id, _config_ops(body.ops), seen=body.expected_revision, by=request.auth)
    return EntryResponse.of(entry, request.auth)


@router.get("/entries/{row_id}/history", auth=EDIT, response=list[schemas.RevisionResponse])
def list_revisions(request: ApiRequest, row_id: str, before: int | None = None) -> list[history.HistoryItem]:
    """Up to 50 revisions, newest first; `before` gives earlier ones. A secret shows only as changed."""
    entry = loading.get_snapshot(row_id)
    last = entry.revision if before is None else max(0, min(entry.revision, before - 1))
    return history.list_writes(entry, last - REVISIONS_PER_PAGE + 1, last)[::-1]


@router.post("/entries/{row_id}/restore", auth=EDIT)
def restore(request: ApiRequest, row_id: str, body: schemas.Restoration) -> EntryResponse:
    """Write an earlier revision's settings as a new one, with today's secrets."""
    entry = store.restore(row_id, body.revision, seen=body.expected_revision, by=request.auth)
    return EntryResponse.of(entry, request.auth)


@router.post("/entries/{row_id}/probe", auth=EDIT)
def probe_entry(
    request: ApiRequest, row_id: str, body: schemas.ConnectionTestBody = _NO_CHANGES
) -> schemas.ConnectionTestResponse:
    """Run one real search on a draft, saving nothing. A failed search is a 200 with `ok` false."""
    draft = connection_test.prepare(loading.get_snapshot(row_id), _config_ops(body.ops), body.key or "")
    result = run_on_engine(request, connection_test.run, draft, body.query or "", by=request.auth)
    return schemas.ConnectionTestResponse.of(result)


def _config_ops(ops: list[schemas.OpBody]) -> list[ConfigOp]:
    return [ConfigOp(op.op, tuple(op.path), op.value) for op in ops]
