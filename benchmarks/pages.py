"""Every page and poll at 1,000 keys and a million ledger rows, against a tenth of that: python -m benchmarks.pages

Each size has a process and a SQLite database of its own, and their requests take turns. A time is the fastest of
its rounds, from the request to the rendered page, with no network or server to hide a difference behind.
"""

import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from typing import Any

import django

KEYS, ROWS = 1000, 1_000_000
ROUNDS = 15
DSH_PAGE_BYTES = 5_290_000

_visitor: Any = None  # in each size's process


def _build(folder: str, keys: int, rows: int) -> None:
    global _visitor
    for name in [name for name in os.environ if name.startswith("DSHWEB_")]:
        del os.environ[name]
    os.environ |= {"DSHWEB_DATA_DIR": folder, "DJANGO_SETTINGS_MODULE": "dshweb.settings"}
    django.setup()
    from benchmarks import crowded
    from dshweb.server import startup

    startup.prepare_data()
    crowded.set_up()
    crowded.add_keys(keys - len(crowded.ENTRIES))
    crowded.add_rows(rows)
    _visitor = crowded.Visitor()


def _addresses() -> list[tuple[str, bool]]:
    return [(address.path, address.poll) for address in _visitor.addresses()]


def _measure(what: str, path: str, poll: bool) -> Any:
    from benchmarks.sitemap import Address

    return getattr(_visitor, what)(Address("", path, poll))


def _cold_bytes() -> Any:
    return _visitor.cold_bytes()


def main() -> None:
    with ExitStack() as stack:
        folders = [stack.enter_context(tempfile.TemporaryDirectory(prefix="dshweb-pages-")) for _size in range(2)]
        sizes = [stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))) for _ in folders]
        print("Filling both databases takes a minute or two.", file=sys.stderr)
        shares = zip(sizes, folders, (10, 1), strict=True)
        for built in [size.submit(_build, folder, KEYS // part, ROWS // part) for size, folder, part in shares]:
            built.result()

        def both(what: str, path: str, poll: bool) -> list[Any]:
            return [size.submit(_measure, what, path, poll).result() for size in sizes]

        print(f"| Page | Queries, a tenth and full | ms, a tenth | ms, {KEYS:,} keys and {ROWS:,} rows | Ratio |")
        print("|---|--:|--:|--:|--:|")
        for path, poll in sizes[1].submit(_addresses).result():
            small, large = map(min, zip(*(both("seconds", path, poll) for _round in range(ROUNDS)), strict=True))
            queries = ", ".join(map(str, both("queries", path, poll)))
            page = f"`{path}`{' (poll)' if poll else ''}"
            print(f"| {page} | {queries} | {small * 1000:.1f} | {large * 1000:.1f} | {large / small:.2f} |")
        cold = sizes[1].submit(_cold_bytes).result()
        print(f"\nA cold load of a provider's form is {cold:,} bytes: {cold / DSH_PAGE_BYTES:.1%} of DSH's own page.")


if __name__ == "__main__":
    main()
