"""Adding dshweb's rows to a patch, and taking them out again."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dshweb.dsh.client import envfile, yaml_dialect
from dshweb.dsh.client.command_errors import CommandError, UnreadableFileError
from dshweb.dsh.client.patches import ManagedRow, Patch
from dshweb.dsh.client.yaml_dialect import Expression

MANAGED = [
    ManagedRow({"id": "web", "config": {"searchProvider": "deepseek-official"}}, (("searchProvider",),)),
    ManagedRow({"insert": [{"id": "tools", "name": "@a/b", "config": {"header": Expression("'a: ' + b")}}]}),
]
ROWS = """\
# Why this row is here.
- id: sessions   # beside it
  config:
    root: !!js dshHomePath('sessions')
    note: |
      two
      lines
"""
LAYOUTS = {
    "rows": ROWS,
    "a comment and []": "# My patch.\n[]\n",
    "only []": "[]\n",
    "a comment at the end": f"{ROWS}\n# - id: old\n",
    "a kept block at the end": "- id: a\n  config:\n    text: |+\n      x\n\n\n",
    "an indented list": "  - id: a\n    config: {x: 1}\n",
    "a dash on its own line": "-\n  id: a\n",
    "document marks": f"%YAML 1.1\n---\n{ROWS}...\n",
    "anchors": "- id: a\n  config: &shared {x: no}\n- id: b\n  config: *shared\n",
    "JSON": json.dumps([{"id": "a", "config": {"x": {"__jsExpr": "1"}}}], indent=2) + "\n",
    "JSON with tabs": json.dumps([{"id": "a", "config": {"x": "😀"}}], indent="\t") + "\n",
    "one line": "[{id: a}, {id: b},] # short\n",
    "stray tabs": "- id:\ta\t# c\n\t\n\t# c\n  config: {x: 1}\t\n",
    "Chinese": "# 我的配置\n- id: a\n  config: {名字: 值😀}\n",
}


def rewrite(text, managed):
    return Patch("patch", text).rewritten(managed)


@pytest.mark.parametrize("saved_as", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["unix", "windows"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_come_and_go_and_the_file_is_as_it_was(layout, saved_as):
    original = saved_as(LAYOUTS[layout])

    added = rewrite(original, MANAGED)

    assert Patch("patch", added).rows == Patch("patch", original).rows + [managed.row for managed in MANAGED]
    assert Patch("patch", added).managed_rows == MANAGED
    assert added.count("\r\n") in (0, added.count("\n"))
    assert rewrite(added, MANAGED) == added
    assert rewrite(rewrite(added, MANAGED[:1]), MANAGED) == added
    assert rewrite(added, []) == original


@pytest.mark.parametrize(
    "text", ["", "\ufeff", "\n\n", "# only this", "---\n", "--- []", "[] # only this", "[\n  # only this\n]\n", "~\n"]
)
def test_a_patch_without_rows_ends_as_an_empty_list_which_is_the_least_that_dsh_starts_with(text):
    added = rewrite(text, MANAGED)
    removed = rewrite(added, [])

    assert Patch("patch", added).managed_rows == MANAGED
    assert yaml_dialect.YamlDocument("patch", removed).data == []
    assert ("# only this" in removed) == ("# only this" in text)


def test_a_tab_inside_a_value_stays_a_tab():
    (row,) = Patch("patch", "- plain:\ta\tb\t\n  quoted: 'a\tb'\n  block: |\n    \ta\tb\n").rows

    assert row == {"plain": "a\tb", "quoted": "a\tb", "block": "\ta\tb\n"}


def test_what_was_written_around_our_rows_stays():
    first, second = rewrite("[]\n", MANAGED).split("- insert:")
    edited = f"- id: above\n{first}# mine\n- id: between\n- insert:{second}\n# also mine\n- id: below\n"

    assert rewrite(edited, MANAGED) == edited
    assert rewrite(edited, []) == "- id: above\n# mine\n- id: between\n\n# also mine\n- id: below\n"


def test_our_row_moves_below_a_later_one_that_would_win():
    later = {"id": "web", "config": {"searchProvider": "exa"}}

    moved = Patch("patch", rewrite(rewrite("[]\n", MANAGED) + yaml_dialect.dump([later]), MANAGED))

    assert moved.rows == [later, *(managed.row for managed in MANAGED)]


tricky = st.sampled_from(
    ["no", "1e3", "0x1", "~", "<<", "=", "a: b", "a #b", "!!js 1", "2026-01-01", "\x85", "\n...\n"]
)
texts = tricky | st.text(max_size=12)
names = texts.filter(lambda name: name != "__jsExpr")
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts | st.builds(Expression, texts),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=6,
)


@given(st.sampled_from(sorted(LAYOUTS.values())), st.dictionaries(names, values, max_size=4))
def test_any_config_is_read_back_as_it_was_written(original, config):
    managed = ManagedRow(
        {"id": "row", "config": config}, tuple((name, name) for name in config), {(name,): "0" for name in config}
    )

    added = rewrite(original, [managed])

    assert Patch("patch", added).managed_rows == [managed]
    assert rewrite(added, []) == original


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("- id: a\n  config:\n    x: 1\n   y: 2\n", 4, "indentation"),
        ("- id: a\n  name: @scope/secret\n", 2, "needs quotes"),
        ("- id: a\n  config:\n\tx: secret\n", 3, "with a tab"),
        ("- id: a\n  config:\xa0secret\n  name: b\n", 2, "no-break space"),
        ("```yaml\n- id: secret\n```\n", 1, "Markdown fence"),
        ('- id: a\n  key: "secret\n- id: b\n', 2, "quotes"),
        ('- id: a\n  key: "secret\\U99999999"\n', 2, "not valid YAML"),
        ("- id: a\n  config: {x: secret, x: 2}\n", 2, "given twice"),
        ("- id: a\n  x: !!python/object secret\n", 2, "tag"),
        ("- id: a\n  x: !!int secret\n", 2, "not valid YAML"),
        ("- id: a\n---\n- id: secret\n", 2, "not valid YAML"),
        ("# c\nid: secret\n", 2, "list of rows"),
        ("- id: a\n- secret\n", 2, "must have fields"),
        ("- id: a\n  x: secret\0\n", 2, "control character"),
        ("- &a {id: *a}\n", 1, "64 levels"),
        ("[" * 2000 + "]" * 2000, 1, "64 levels"),
        ("- a0: &a0 [x, x]\n" + "".join(f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), None, "100,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_patch_is_refused_by_line_without_being_quoted(text, line, cause):
    with pytest.raises(UnreadableFileError, match=cause) as refusal:
        Patch("patch", text)

    assert line in (None, refusal.value.line)
    assert "secret" not in str(refusal.value)


@given(st.text("-:[]{},#&*!|>'\"%?\\ \t\na1.", max_size=30))
def test_any_text_is_read_or_refused(text):
    try:
        read_or_located = isinstance(Patch("patch", text).rows, list)
    except UnreadableFileError as error:
        read_or_located = error.line <= text.count("\n") + 2

    assert read_or_located


@pytest.mark.parametrize(
    "original",
    [
        "",
        "\ufeff",
        "A=1\n",
        "\ufeffA=1\r\n# mine\r\n",
        'A="two\nlines"\n',
        "export DSHWEB_TOKEN=dshw_old\n",
        "export FOO\n",
        'A="open\n',
        "A=`open\n",
    ],
)
def test_the_token_comes_and_goes_and_the_env_is_as_it_was(original):
    added = envfile.with_token(".env", envfile.with_token(".env", original, "dshw_first"), "dshw_second")

    assert envfile.values(added) == envfile.values(original) | {"DSHWEB_TOKEN": "dshw_second"}
    assert "dshw_first" not in added
    assert envfile.without_token(added) == original


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ('"C:\\tools\\"', "C:\\tools\\"),
        ('"{"a":1}"', "{"),
        ("key#work", "key"),
        (" # fill me in", ""),
        ("`a # b` c", "a # b"),
        ("'a\\nb'", "a\\nb"),
        ('"a\\nb\r\nc"', "a\nb\nc"),
        ('"open', '"open'),
    ],
)
def test_an_env_is_read_as_node_reads_it(written, value):
    text = f"  # C=1\nexport FOO\nexport A = {written}\r\nB=1"

    assert envfile.values(text) == {"A": value, "B": "1"}
    assert envfile.skipped_lines(text) == [2]


def test_a_token_that_dsh_would_not_find_is_not_written():
    with pytest.raises(CommandError, match="line breaks"):
        envfile.with_token(".env", "A=1\rB=2\r", "dshw_first")
