"""The request and response bodies of the API for entries."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import AliasPath, Field, model_validator

from dshweb.core.api import ABSENT, NullIfEmpty, RequestBody, ResponseBody
from dshweb.entries import store
from dshweb.entries.snapshots import KeySource, Snapshot
from dshweb.schemaforms.documents import MISSING, Config, ConfigPath, value_at
from dshweb.schemaforms.secret_fields import unset_secret_paths
from dshweb.search.connection_test import ConnectionTestResult
from dshweb.team.models import Member

MAX_OPS = 10_000


class NewEntry(RequestBody):
    id: str
    plugin: str
    base: Config | None = None
    enabled: bool = False


class FencedBody(RequestBody, component="Fence"):
    expected_revision: int = Field(ge=0)


class Switch(FencedBody):
    enabled: bool | None = None


class OpBody(RequestBody, component="Operation"):
    op: Literal["set", "unset", "remove"]
    path: list[str | int]
    value: Any = None

    @model_validator(mode="after")
    def _require_value_for_set(self) -> Self:
        if self.op == "set" and "value" not in self.model_fields_set:
            raise ValueError("set needs a value")
        return self


class Mutation(FencedBody):
    ops: list[OpBody] = Field(max_length=MAX_OPS)


class Restoration(FencedBody):
    revision: int = Field(ge=1)


class ConnectionTestBody(RequestBody, component="Probe"):
    ops: list[OpBody] = []
    key: str | None = None
    query: str | None = None


class SecretFieldResponse(ResponseBody):
    path: ConfigPath
    set: bool = Field(description="Whether it holds a value")


class EntryResponse(ResponseBody):
    id: str
    plugin: str
    enabled: bool
    shared: bool = Field(description="Whether `dshweb sync` brings it to members' machines")
    revision: int = Field(description="Send it as `expectedRevision` with the next write")
    value: Config = Field(description="The schema's defaults, then `base`, then `user`; all without secrets")
    base: Config = Field(description="The settings that it was created with")
    user: Config = Field(description="The settings that were changed since")
    secrets: list[SecretFieldResponse]
    writable: bool = Field(description="Whether your role may change it")
    available: bool = Field(description="It is on, and its base URL is allowed")
    ready: bool = Field(description="It is available and has any key that it needs; without a vendor, on and valid")
    key_source: KeySource | None = Field(description="Null if it has no vendor")
    obstacle: NullIfEmpty = Field(validation_alias="base_url_problem", description="Why its base URL cannot be used")

    @classmethod
    def of(cls, entry: Snapshot, viewer: Member) -> Self:
        """The entry without its secrets. Of each secret field, the response says only whether it is set."""
        marks = entry.plugin.marks
        secret_paths = dict.fromkeys([*entry.secret_paths, *unset_secret_paths(entry.plugin.shape, marks, entry.value)])
        return cls.from_object(
            entry,
            plugin=entry.plugin.name,
            value=marks.withhold(entry.value),
            base=marks.withhold(entry.base),
            user=marks.withhold(entry.user),
            secrets=[
                SecretFieldResponse(path=path, set=value_at(entry.value, path) not in (MISSING, "", None))
                for path in secret_paths
            ],
            writable=store.may_write(viewer, entry),
            key_source=entry.key_source if entry.plugin.vendor else None,
        )


class FieldChangeResponse(ResponseBody):
    path: ConfigPath
    before: str = Field(description="As text for a person to read; empty for a secret")
    after: str = Field(description="As text for a person to read; for a secret, only that it was changed or cleared")
    secret: bool


class RevisionResponse(ResponseBody):
    revision: int = Field(validation_alias=AliasPath("revision", "number"))
    author: str | None = Field(validation_alias="author_name")
    at: datetime = Field(validation_alias=AliasPath("revision", "at"))
    action: str = Field(validation_alias=AliasPath("revision", "action"))
    changes: list[FieldChangeResponse]


class ConnectionTestAttemptResponse(ResponseBody):
    key: str = Field(validation_alias="key_name", description="The key's mask")
    outcome: str = Field(description="`ok`, or the cause of the failure")


class SourceResponse(ResponseBody):
    url: str
    title: str = ABSENT
    snippet: str = ABSENT
    published_at: str = ABSENT


class ConnectionTestResponse(ResponseBody):
    ok: bool
    message: str
    milliseconds: int
    key: NullIfEmpty = Field(description="The mask of the last key that was tried")
    mode: KeySource
    credits: int
    attempts: list[ConnectionTestAttemptResponse]
    code: str = Field(default=ABSENT, description="After a failure: DSH's code for it")
    cause: str = Field(default=ABSENT, description="After a failure: why, for a program to act on")
    remedy: str = Field(default=ABSENT, description="After a failure: what to do, for a person to read")
    sources: list[SourceResponse] = Field(default=ABSENT, description="After a success")
    content: str = Field(default=ABSENT, description="After a success: the vendor's own answer, if it wrote one")
    truncated: bool = Field(default=ABSENT, description="After a success: whether some sources were left out")

    @classmethod
    def of(cls, result: ConnectionTestResult) -> Self:
        fields = result.results.as_json() if result.results else {}
        if failure := result.failure:
            fields = {"code": failure.advice.code, "cause": failure.cause, "remedy": failure.remedy}
        return cls.from_object(result, ok=failure is None, mode=result.entry.key_source, **fields)
