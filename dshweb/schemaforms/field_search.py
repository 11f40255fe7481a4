"""Finding fields by name in a form, whether or not their sections have been drawn."""

from collections.abc import Mapping
from dataclasses import dataclass

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dshweb.schemaforms.nodes import Node

MOST_SEARCHED = 20_000  # shared definitions can multiply a schema's fields without end
MOST_SHOWN = 200  # each may need its whole section drawn


@dataclass(frozen=True)
class Matches:
    nodes: list[Node]  # those to show, the outer ones first
    summary: str  # how many there are, and why any is not shown


def find_fields(root: Node, text: str, applying: Mapping[str, bool]) -> Matches:
    """`applying` says which conditional fields the draft calls for. For the rest, the saved settings decide."""
    text = text.casefold()
    nodes, inapplicable = [], 0
    waiting = [(node, True) for node in root.children]
    for index, (node, parent_applies) in enumerate(waiting):
        if index == MOST_SEARCHED:
            break
        applies = parent_applies and applying.get(node.name, not node.is_inapplicable)
        if isinstance(node.step, str) and text in f"{node.step}\n{node.label}".casefold():
            nodes += [node] if applies else []
            inapplicable += not applies
        if len(waiting) <= MOST_SEARCHED and not node.recurs:
            waiting += [(child, applies) for child in node.children]
    return Matches(nodes[:MOST_SHOWN], _summary(len(nodes), inapplicable, len(waiting) > MOST_SEARCHED))


def _summary(count: int, inapplicable: int, cut_short: bool) -> str:
    said = [ngettext("%(n)d field matches.", "%(n)d fields match.", count) % {"n": count}]
    if count > MOST_SHOWN:
        said.append(_("The first %(n)d are shown. Type more of the name to see others.") % {"n": MOST_SHOWN})
    if inapplicable:
        more = ngettext(
            "%(n)d more appears only with other settings.", "%(n)d more appear only with other settings.", inapplicable
        )
        said.append(more % {"n": inapplicable})
    if cut_short:
        said.append(_("Only the outermost %(n)d fields were searched.") % {"n": MOST_SEARCHED})
    return " ".join(said)
