"""What an import did, or would do. It holds names and masks, and never a value from the files."""

import re
from dataclasses import dataclass, field

from providers.secret import key_prefix_pattern

_NAME = re.compile(r"\.?[\w@(][\w@./ ()-]{0,79}")
_RANDOM = re.compile(r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16}", re.I)


def safe_name(name: object) -> str:
    """A name from a file, or an ellipsis if it might be a key. A typing mistake can put a key where a name goes."""
    text = str(name)
    may_be_key = _RANDOM.search(text) or key_prefix_pattern().match(text.removeprefix("."))
    return text if _NAME.fullmatch(text) and not may_be_key else "…"


@dataclass
class ImportedEntry:
    id: str
    plugin: str
    fields: list[str]
    chosen: bool
    enabled: bool = False
    problem: str = ""  # while it has one and is chosen, nothing can be imported
    warning: str = ""


@dataclass
class ImportedKeys:
    pool: str
    source: str
    masks: list[str]
    duplicates: int


@dataclass
class LeftOut:
    name: str
    reason: str


@dataclass
class ImportReport:
    entries: list[ImportedEntry] = field(default_factory=list)
    keys: list[ImportedKeys] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    left_out: list[LeftOut] = field(default_factory=list)
    has_model_key: bool = False

    def leave_out(self, why: str, *path: object) -> None:
        if (item := LeftOut(".".join(map(safe_name, path)), why)) not in self.left_out:
            self.left_out.append(item)

    @property
    def problems(self) -> dict[str, str]:
        return {entry.id: entry.problem for entry in self.entries if entry.problem}

    @property
    def changes_something(self) -> bool:
        return any(entry.chosen for entry in self.entries) or any(new.masks for new in self.keys) or bool(self.settings)
