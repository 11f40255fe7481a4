"""An entry's form as a browser would hold and post it, read from the HTML that the server drew."""

import html
import re
from html.parser import HTMLParser


class Controls(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.pairs, self.widgets, self.options, self._open = [], {}, {}, None
        self.feed(page.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd"))

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name = given.get("name")
        if tag in ("input", "select", "textarea"):
            self._open = None
            if not name or "disabled" in given:
                return
            self.widgets[name] = given.get("type") or ("json" if "json" in given.get("class", "") else tag)
            if tag != "input":
                self._open = [name, "" if tag == "textarea" else None]
                self.pairs.append(self._open)
            elif given.get("type") not in ("checkbox", "radio") or "checked" in given:
                self.pairs.append([name, given.get("value", "").replace("\n", "")])
        elif tag == "option" and self._open:
            self.options.setdefault(self._open[0], []).append(given["value"])
            if self._open[1] is None or "selected" in given:
                self._open[1] = given["value"]

    def handle_data(self, data):
        if self._open and self.widgets[self._open[0]] != "select":
            self._open[1] += data

    def handle_endtag(self, tag):
        if tag == "textarea" and self._open:
            self._open[1] = self._open[1].removeprefix("\n").replace("\n", "\r\n")
        if tag in ("select", "textarea"):
            self._open = None

    @property
    def data(self):
        posted = {}
        for name, text in self.pairs:
            posted.setdefault(name, []).append(text)
        return posted


class Screen:
    def __init__(self, browser, row_id, query="?open=all"):
        self.browser, self.url = browser, f"/entries/{row_id}/"
        answer = browser.get(self.url + query)
        assert answer.status_code == 200, answer.text
        self._show(answer.text)

    def _show(self, page):
        self.html = re.search(r'<form\s+id="editor".*?</form>', page, re.S)[0]
        self.controls = Controls(self.html)
        self.data = self.controls.data

    def type(self, name, text):
        assert f"f.{name}" in self.data, sorted(self.data)
        self.data[f"f.{name}"] = [text]
        return self

    def text(self, name):
        return self.data[f"f.{name}"][-1]

    def act(self, act, name, **more):
        """Press a node's button, and take in the part that the server draws."""
        answer = self.browser.submit(f"{self.url}part/", self.data, part=name, act=act, **more)
        assert answer.status_code == 200, answer.text
        if act not in ("add", "open"):
            inside = re.compile(rf"[fbim]\.{re.escape(name)}$|\w\.{re.escape(name)}\." if name else r"\w\.")
            self.data = {key: texts for key, texts in self.data.items() if not inside.match(key)}
            for key in "resetting", "removing":
                self.data[key] = [one for one in self.data.get(key, []) if not f"{one}.".startswith(f"{name}.")]
        for key, texts in Controls(answer.text).data.items():
            self.data.setdefault(key, []).extend(texts)
        return answer.text

    def add(self, name, key=""):
        return html.unescape(re.search(r'data-node="([^"]*)"', self.act("add", name, key=key))[1])

    def choose(self, name, index):
        self.data[f"b.{name}"] = [str(index)]
        return self.act("branch", name)

    def check(self):
        return self.browser.submit(f"{self.url}check/", self.data)

    def save(self, status=200, **more):
        answer = self.browser.submit(self.url, self.data | more)
        assert answer.status_code == status, problems(answer.text) or answer.text
        if status == 200:
            self._show(answer.text)
        return answer.text


def problems(page):
    found = re.findall(r'<li data-for="([^"]*)">.*?<span class="error">(.*?)</span>', page, re.S)
    return {html.unescape(name): html.unescape(message) for name, message in found}
