import pytest
from django.apps import apps
from django.contrib.sessions.models import Session
from hypothesis import given
from hypothesis import strategies as st

from dshweb.core.errors import InstallationError
from dshweb.core.vault import master_key
from dshweb.core.vault.cipher import DecryptionError, fingerprint_in
from dshweb.core.vault.models import SealedModel
from tests.support.site import Site

KEY, OTHER = master_key.parse("a" * 32, "a test"), master_key.parse("b" * 32, "a test")


@given(st.text(), st.text())
def test_a_text_opens_only_in_its_own_row_and_under_its_own_key(text, row):
    sealed = KEY.seal(text, row)
    assert KEY.unseal(sealed, row) == text
    assert fingerprint_in(sealed) == KEY.fingerprint != OTHER.fingerprint
    assert KEY.seal(text, row) != sealed
    for key, place in (KEY, row + "1"), (OTHER, row):
        with pytest.raises(DecryptionError):
            key.unseal(sealed, place)


@pytest.mark.parametrize("damage", [lambda s: s[:-8], lambda s: s[:20] + s[20:].swapcase(), lambda s: "", str.upper])
def test_a_damaged_text_does_not_open(damage):
    with pytest.raises(DecryptionError):
        KEY.unseal(damage(KEY.seal("tvly-dev-0123456789", "row")), "row")


@pytest.mark.parametrize("text", ["", "hunter2", "a" * 32 + "\n" + "b" * 32])
def test_a_master_key_is_one_long_line(text):
    with pytest.raises(InstallationError, match="one line of at least 32"):
        master_key.parse(text, "a test")


def test_a_key_file_saved_by_a_windows_editor_is_the_same_key(tmp_path):
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbf" + b"a" * 32 + b"\r\n")
    assert master_key.read(tmp_path / "key").fingerprint == KEY.fingerprint


def test_no_two_kinds_of_row_share_a_name():
    kinds = [model for model in apps.get_models() if issubclass(model, SealedModel)]
    assert len({model(pk=1).seal_label for model in kinds}) == len(kinds) > 2


def test_a_stored_session_signs_nobody_in(site):
    browser, reader_of_a_backup = site.signed_in(), Site(site.url, None)
    reader_of_a_backup.cookies["dshweb_session"] = Session.objects.get().session_key
    assert browser.get("/team/").status_code == 200
    assert reader_of_a_backup.get("/team/").status_code == 302
    browser.submit("/accounts/logout/")
    assert not Session.objects.exists()
