"""Writes docs/images/*.png from `dshweb demo`. Run it from the checkout: python scripts/screenshots.py"""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"
WIDTH = 1280


@contextmanager
def demo() -> Iterator[tuple[str, str]]:
    """Yields its address and password."""
    command = [sys.executable, "-u", "-m", "dshweb", "demo", "--port", "0"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            said = process.stdout.readline() + process.stdout.readline()
            found = re.search(r" is at (\S+)/ .* password (\S+)", said, re.DOTALL)
            if not found:
                sys.exit(f"The demo did not start: {said}")
            yield found[1], found[2]
        finally:
            process.terminate()


def save(page: Page, name: str, height: int) -> None:
    page.set_viewport_size({"width": WIDTH, "height": height})
    page.evaluate("scrollTo(0, 0)")
    page.mouse.move(0, 0)
    page.screenshot(path=IMAGES / f"{name}.png")
    print(f"docs/images/{name}.png")


def main() -> None:
    expect.set_options(timeout=60_000)
    with demo() as (url, password), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--no-proxy-server"])
        page = browser.new_page(base_url=url, viewport={"width": WIDTH, "height": 800})
        page.goto("/?range=30d")
        page.get_by_label("Name").fill("admin")
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_text("The pool TAVILY_API_KEY")).to_be_visible()
        expect(page.get_by_text("elsewhere")).to_be_visible()  # once readings have told the accounts apart
        save(page, "overview", 1056)

        page.goto("/entries/web-search-tavily/")
        page.get_by_role("button", name="Test connection").click()
        expect(page.get_by_text("result 1")).to_be_visible()
        save(page, "entry", 1056)

        for name, path in ("pool", "/pools/TAVILY_API_KEY/"), ("activity", "/activity/"):
            page.goto(path)
            save(page, name, 800)


if __name__ == "__main__":
    main()
