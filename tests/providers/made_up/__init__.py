"""Made-up vendors, each laid out as a vendor's folder, for the parts of the contract that no real vendor uses."""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import pytest

import providers
from dshweb.entries import plugins
from providers import secret
from providers.contract import Vendor


@contextmanager
def installed() -> Iterator[dict[str, Vendor]]:
    """Inside, the folders here are found as if they were in providers/. Gives every vendor, real and made up."""
    _clear_caches()
    try:
        with patch.object(providers, "__path__", [*providers.__path__, *__path__]):
            yield providers.vendors()
    finally:
        _clear_caches()


@pytest.fixture
def made_up_vendors():
    """Ask for this before `site`, which lists the vendors' native endpoints when it starts."""
    with installed() as vendors:
        yield vendors


def _clear_caches() -> None:
    for cached in providers.vendors, secret.key_prefix_pattern, plugins.built_in:
        cached.cache_clear()
