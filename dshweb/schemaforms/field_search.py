"""Finding fields by name in a form, whether or not their sections have been drawn."""

from collections.abc import Mapping
from itertools import islice

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dshweb.schemaforms.nodes import Node

MAX_SEARCHED = 20_000  # shared definitions can multiply a schema's fields without end
MAX_SHOWN = 200  # each may need its whole section drawn


def find_fields(root: Node, text: str, field_applies: Mapping[str, bool]) -> tuple[list[Node], str]:
    """The fields with this text in their name or label, the outer ones first, and a summary to show with them.

    `field_applies` overrides which conditional fields apply.
    """
    text = text.casefold()
    matching: list[Node] = []
    inapplicable: list[Node] = []
    queue = [(node, True) for node in root.children]
    for node, parent_applies in islice(queue, MAX_SEARCHED):
        applies = parent_applies and field_applies.get(node.name, not node.is_inapplicable)
        if isinstance(node.step, str) and text in f"{node.step}\n{node.label}".casefold():
            (matching if applies else inapplicable).append(node)
        if len(queue) <= MAX_SEARCHED and not node.recurs:
            queue += [(child, applies) for child in node.children]
    return matching[:MAX_SHOWN], _summary(len(matching), len(inapplicable), len(queue) > MAX_SEARCHED)


def _summary(count: int, inapplicable: int, cut_short: bool) -> str:
    sentences = [ngettext("%(n)d field matches.", "%(n)d fields match.", count) % {"n": count}]
    if count > MAX_SHOWN:
        sentences.append(_("The first %(n)d are shown. Type more of the name to see others.") % {"n": MAX_SHOWN})
    if inapplicable:
        more = ngettext(
            "%(n)d more appears only with other settings.", "%(n)d more appear only with other settings.", inapplicable
        )
        sentences.append(more % {"n": inapplicable})
    if cut_short:
        sentences.append(_("Only the outermost %(n)d fields were searched.") % {"n": MAX_SEARCHED})
    return " ".join(sentences)
