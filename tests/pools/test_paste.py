import string
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dshweb.core.errors import InvalidInputError
from dshweb.pools import paste
from providers import vendors
from providers.secret import Secret

TAVILY = vendors()["tavily"]
A, B = "tvly-dev-Aa1Aa1Aa1Aa1Aa1Aa1", "tvly-Bb2Bb2Bb2-Bb2Bb2_Bb2"


def new_keys(text, vendor=TAVILY):
    return [item.secret.reveal() for item in paste.parse(text, vendor) if item.status == "new"]


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}\n",
        f"\ufeff{A}\r\n\r\n{B}\r\n",
        f"{A}\r{B}",
        f" {A} ,\t{B};",
        f"{A}、{B}。",
        f"{A[:9]}\u200b{A[9:]}\u00a0{B}\u2060",
        f'export TAVILY_API_KEYS="{A},{B}"  # the team\'s',
        f"# keys\nTAVILY_API_KEY_1={A}\nTAVILY_API_KEY_2 = '{B}'\n#TAVILY_API_KEY_3=tvly-retired00",
        f'$env:TAVILY_API_KEY = "{A}"\nset SEARCH_KEY={B}',
        f'["{A}", "{B}"]',
        f'{{\n  "keys": [\n    "{A}",\n    "{B}"\n  ]\n}}',
        f"refs:\n  - {A}\n  - apiKey: {B}",
        f"1. `{A}`\n2) “{B}”",
        f"label\tkey\tcreated\nProduction\t{A}\t2027-01-02\nops@example.org\t{B}\t2027-01-02",
        f"Authorization: Bearer {A}\nhttps://mcp.tavily.com/mcp/?tavilyApiKey={B}",
        f"Key #1: {A}\nKey #2: {B} # spare",
        f"生产：{A}\n测试：{B}",
        f"密钥是{A}，另一个是{B}",
        f"The key is {A}. The other one is **{B}**!",
        f"| name | key |\n|---|---|\n| one | {A} |\n| two | <{B}> |",
        "".join(chr(ord(c) + 0xFEE0) for c in A) + "　" + B,
        f"1.{A}\n2.{B}",
        f"-{A}\n-{B}",
        f"_{A}_ and __{B}__",
        f"•{A}\n•{B}",
        f"•{A}•{B}",
        f"{A}/{B}",
        f"{A}+{B}",
        f"{A}-{B}",
        f"{A}{B}",
        f"{A}<br>{B}<br />",
        f"{A}\\n{B}",
        f"<td>{A}</td><td><code>{B}</code></td>",
        f"#search-team {A}\nin #infra: {B}",
        f"#infra: {A}\n#搜索 {B}",
        f"tvly-prod,{A}\ntvly-staging,{B}",
        f"_key: {A}_ **spare key: {B}**",
        f"in #Infra: {A}\n{B}✅",
        f"prod->{A}\nstaging→{B}",
    ],
)
def test_keys_as_people_have_them(text):
    assert new_keys(text) == [A, B]


def test_full_width_separators_and_a_duplicate():
    items = paste.parse("tvly-aaa，tvly-bbb；tvly-aaa\r\n", TAVILY)

    assert [(item.secret.reveal(), item.status) for item in items] == [
        ("tvly-aaa", "new"),
        ("tvly-bbb", "new"),
        ("tvly-aaa", "duplicate"),
    ]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("OPENAI_API_KEY=sk-proj-0123456789abcdef", "not for Tavily"),
        ("DATABASE_PASSWORD=hunter2hunter2", "not for Tavily"),
        ("sk-tinyfish-0123456789", "for TinyFish"),
        ("tvly-dev-************a1b2", "masked"),
        ("tvly-dev-…a1b2", "masked"),
        ("dshw_0123456789abcdef", "dshweb token"),
        ("tvly-", "not a whole key"),
        ("tvly-abc\x00def", "not a whole key"),
        ("tvly-" + "a" * 600, "not a whole key"),
        ("hello there", "No key"),
        ("see the follow-up of 2027-01-02T10:00", "No key"),
        ("tvly-dev-<key>", "not a whole key"),
        (f"{A}/staging", "not a whole key"),
        (f"~~{A}~~", "not a whole key"),
        ("tvly-dev-a1b2••••", "masked"),
        ("1.sk-tinyfish-0123456789", "for TinyFish"),
        ("tvly-YOUR_API_KEY", "placeholder"),
        ("TAVILY_API_KEY=tvly-your-api-key", "placeholder"),
        ("tvly-dev-xxxxxxxxxxxx", "placeholder"),
        ("<your-api-key>", "placeholder"),
        (f"#TAVILY_API_KEY={A}", "commented out"),
        (f"# export TAVILY_API_KEY={A}", "commented out"),
        (f"#export key={A}", "commented out"),
        (f"  #apiKey: {A}", "commented out"),
        (f"#{A}", "commented out"),
        (f'// "{A}",', "commented out"),
    ],
)
def test_what_is_not_this_vendors_key_is_named_and_never_quoted(text, reason):
    (item,) = paste.parse(text, TAVILY)

    assert (item.status, item.secret) == ("unusable", None)
    assert reason in item.note
    assert text not in item.note


def test_a_key_without_the_prefix_is_taken_alone_but_not_beside_usual_ones():
    assert new_keys("0123456789abcdef") == ["0123456789abcdef"]
    assert new_keys("3f1e-77aa<__>1PTsFeETU8", vendors()["youcom"]) == ["3f1e-77aa<__>1PTsFeETU8"]
    assert new_keys(f"{A}\nghp_0123456789abcdef") == [A]


def test_another_services_sk_key_is_not_taken_for_deepseeks():
    text = "OPENAI_API_KEY=sk-0123456789abcdef\nDEEPSEEK_API_KEY=sk-fedcba9876543210"

    assert new_keys(text, vendors()["deepseek"]) == ["sk-fedcba9876543210"]


BODIES = st.text("abcdefWYZ0123456789", min_size=12, max_size=40)


@given(st.lists(BODIES, min_size=1, max_size=6, unique=True), st.data())
def test_any_mix_of_separators_gives_the_same_keys(bodies, data):
    keys = [f"tvly-{body}" for body in bodies]
    separators = st.lists(st.sampled_from([*",;，；\t \n", "\r\n", "\u3000"]), min_size=1, max_size=3).map("".join)

    assert new_keys("".join(key + data.draw(separators) for key in keys)) == keys


@given(st.sampled_from(list(vendors().values())), st.integers(), st.data())
def test_every_character_of_a_key_survives_what_is_around_it(vendor, seed, data):
    """A key may itself end in "-" or "_"."""
    random = Random(seed)
    alphabet = string.hexdigits if vendor.id == "deepseek" else string.ascii_letters + string.digits + "-_"
    keys = [vendor.key_prefix + "".join(random.choices(alphabet, k=32)) for _ in range(3)]
    forms = ["{}", "1.{}", "-{}", "_{}_", "**{}**", "•{}", "`{}`", "<{}>", "{}.", "in #infra: {}", '"{}",']
    joiner = data.draw(st.sampled_from(["\n", " ", " / ", "<br> ", "， "]))

    assert new_keys(joiner.join(data.draw(st.sampled_from(forms)).format(key) for key in keys), vendor) == keys


@given(st.sampled_from(["tvly-", "tvly-dev-", "sk-tinyfish-", ""]), st.text("abcXYZ019", min_size=1, max_size=40))
def test_a_mask_hides_at_least_half_of_what_follows_the_prefix(prefix, body):
    secret = Secret(prefix + body)

    assert len(secret.mask.partition("…")[2]) <= min(4, len(body) / 2)
    assert f"{secret} {secret!r}" == f"{secret.mask} {secret.mask}"


def test_a_mask_shows_the_prefix_and_the_last_four():
    assert Secret(A).mask == "tvly-dev-…1Aa1"


def test_a_tinyfish_key_may_have_another_sk_prefix_but_not_deepseeks_form():
    tinyfish = vendors()["tinyfish"]

    assert new_keys("sk-older-0123456789abcdef", tinyfish) == ["sk-older-0123456789abcdef"]
    assert new_keys("sk-0123456789abcdef", tinyfish) == new_keys("sk-older-0123456789abcdef") == []


def test_where_only_a_key_can_be_meant_any_word_is_one():
    assert paste.parse_one_key(" secret\n", TAVILY, field="key") == Secret("secret")
    assert paste.keys_in_variable(" one,two\u200b\none") == (Secret("one"), Secret("two"))


@pytest.mark.parametrize("key", ["user:pass-1", "-Zm9v+YmFy/1==", "a&b"])
def test_a_lone_word_with_no_known_prefix_is_taken_as_typed(key):
    assert paste.parse_one_key(key, TAVILY, field="key") == Secret(key)


@pytest.mark.parametrize(
    "text", [f"{A}/{B}", f"{A[:20]} {A[20:]}", "YOUR_API_KEY", "two words", "********", "\u0301" * 80_000], ids=len
)
def test_a_box_for_one_key_refuses_anything_else(text):
    with pytest.raises(InvalidInputError):
        paste.parse_one_key(text, TAVILY, field="key")


@pytest.mark.parametrize("text", [f"{A}\tAlice", f"{A} - team", f"prod: {A}"])
def test_a_box_for_one_key_passes_over_what_is_plainly_a_label(text):
    assert paste.parse_one_key(text, TAVILY, field="key") == Secret(A)


def test_a_box_for_one_key_says_why_a_word_after_it_is_refused():
    with pytest.raises(InvalidInputError, match="may be a part of it"):
        paste.parse_one_key(f"{A} prod", TAVILY, field="key")


@pytest.mark.parametrize("echo", ["ab/1<__>x", r"ab\/1\u003c__\u003Ex", "ab%2F1%3c__%3Ex"])
def test_an_echo_is_redacted_however_it_is_escaped(echo):
    assert Secret("ab/1<__>x").redact(f"no {echo}!".encode()) == b"no [key]!"
