"""The round trip and the secrecy of secrets, on generated schemas with documents that fit them."""

import json

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from dshweb.core import merging
from dshweb.entries import conflicts, diffs, drafts
from dshweb.entries.api.entry_schemas import EntryResponse
from dshweb.schemaforms import documents
from dshweb.schemaforms.documents import ConfigOp
from dshweb.team.models import Member
from tests.schemaforms import bench
from tests.schemaforms.screen import Controls

pytestmark = pytest.mark.slow

quick = settings(max_examples=80, suppress_health_check=list(HealthCheck))

TEXT = st.text("ab <&\"'\r\n\0\t值😀", max_size=5)
NAMES = st.sampled_from(["a", "b", "c.d", "", "0", "+x", "~2e~", "名 字", "f", "maxTokens"])
MARKS = st.sampled_from([{"writeOnly": True}, {"format": "password"}, {"x-cordis": {"role": "secret"}}])
SECRETS = st.integers(0, 10**6).map(lambda n: f"hush-{n}")

# Each case is a schema and a strategy for the values that it allows.
SCALARS = st.one_of(
    st.sampled_from(
        [
            ({"type": "string"}, TEXT),
            ({"type": ["string", "null"], "default": "d"}, st.none() | TEXT),
            ({"type": "integer", "default": 3}, st.integers(-(10**20), 10**20)),
            ({"type": "number"}, st.floats(allow_nan=False, allow_infinity=False)),
            ({"type": "boolean"}, st.booleans()),
            ({"enum": ["x", "y", "", 1, "1", True, None]}, st.sampled_from(["x", "", 1, "1", True, None])),
            ({}, st.sampled_from([None, 1, "s", [], {}, [1, {"apiKey": "hush-any"}]])),
        ]
    ),
    MARKS.map(lambda mark: ({"type": "string"} | mark, SECRETS)),
    MARKS.map(lambda mark: ({"type": "object"} | mark, st.dictionaries(SECRETS, SECRETS, max_size=1))),
)


def as_object(fields):
    schema = {"type": "object", "properties": {name: rules for name, (rules, _values) in fields.items()}}
    optional = {name: values for name, (_rules, values) in fields.items()}
    return schema, st.fixed_dictionaries(optional, optional={"unknown": TEXT, "dbPassword": SECRETS})


def as_list(case):
    return {"type": "array", "items": case[0]}, st.lists(case[1], max_size=3)


def as_map(case):
    return {"type": "object", "additionalProperties": case[0]}, st.dictionaries(NAMES, case[1], max_size=2)


def as_tuple(cases):
    return {"type": "array", "prefixItems": [c[0] for c in cases]}, st.tuples(*(c[1] for c in cases)).map(list)


def as_union(cases):
    return {"anyOf": [c[0] for c in cases]}, st.one_of(c[1] for c in cases)


def as_conditional(case):
    schema, values = as_object({"on": case})
    return {"type": "object", "if": {"required": ["on"]}, "then": schema}, values


def containers(inner):
    several = st.lists(inner, min_size=1, max_size=3)
    return st.one_of(
        st.dictionaries(NAMES, inner, max_size=3).map(as_object),
        inner.map(as_list),
        inner.map(as_map),
        inner.map(as_conditional),
        inner.map(lambda case: ({"allOf": [case[0], {"title": "T"}]}, case[1])),
        several.map(as_tuple),
        several.map(as_union),
    )


@st.composite
def entries(draw):
    fields = st.dictionaries(NAMES, st.recursive(SCALARS, containers, max_leaves=6), min_size=1, max_size=4)
    schema, values = as_object(draw(fields))
    layers = draw(st.sampled_from([["user"], ["base"], ["base", "user"]]))
    return bench.entry_of(bench.plugin_of(schema), **{layer: draw(values) for layer in layers})


def as_the_api_gives(entry):
    return EntryResponse.of(entry, Member(role="admin")).model_dump(mode="json", by_alias=True)


@quick
@given(entries(), st.data())
def test_a_form_changes_exactly_what_was_edited(entry, data):
    controls = Controls(bench.draw(entry))

    untouched = bench.after(entry, controls.data)
    assert documents.json_equal([untouched.base, untouched.user], [entry.base, entry.user])

    edits = [(path, edit) for path, value in bench.leaves(entry.value) if (edit := bench.edit(controls, path, value))]
    assume(edits)  # Hypothesis fails the test if no example gets past this
    path, (text, value) = data.draw(st.sampled_from(edits))
    edited = bench.after(entry, controls.data | {f"f.{bench.name_of(path)}": [text]})
    assert bench.changed_leaves(entry.value, edited.value) == {path: value}


@quick
@given(entries())
def test_nothing_that_is_shown_holds_a_secret(entry):
    empty = bench.entry_of(entry.plugin)
    ops = [ConfigOp("set", path, now, verbatim=True) for path, _was, now in documents.differences({}, entry.user)]
    shown = [
        bench.draw(entry),
        json.dumps(as_the_api_gives(entry)),
        str(diffs.between(empty, entry) + diffs.between(entry, empty)),
        str(conflicts.compare(empty, entry, ops, {}, entry)),
        str(entry.problems),
    ]
    assert "hush" not in "".join(shown)


@quick
@given(entries())
def test_secrets_survive_reordering_and_being_written_back(entry):
    def secrets(snapshot):
        return sorted(str(value) for _path, value in bench.leaves(snapshot.value) if "hush" in str(value))

    posted = Controls(bench.draw(entry)).data
    reordered = bench.after(entry, {name: texts[::-1] if name[:2] == "i." else texts for name, texts in posted.items()})
    assert secrets(reordered) == secrets(entry)
    assert "hush" not in json.dumps(as_the_api_gives(reordered))

    read = as_the_api_gives(entry)["user"]
    written_back = drafts.apply_ops(entry, [ConfigOp("set", (name,), value) for name, value in read.items()])
    assert documents.json_equal(written_back.value, entry.value)


@quick
@given(entries(), st.data())
def test_removing_takes_out_exactly_that_value_and_ops_between_finds_the_way_there(entry, data):
    stored = merging.merge(entry.base, entry.user)
    name = data.draw(st.sampled_from(sorted(stored)))

    removed = bench.after(entry, {"removing": [bench.name_of([name])]})

    assert merging.merge(removed.base, removed.user) == {key: stored[key] for key in stored if key != name}
    again = drafts.apply_ops(entry, drafts.ops_between(entry, removed))
    assert documents.json_equal([again.base, again.user], [removed.base, removed.user])
