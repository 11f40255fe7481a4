"""Why a shared entry is not known to be in effect on a machine. `sync` and the Machines page use the same words."""

from enum import StrEnum

from dshweb.harness.problems import gettext_noop


class Reason(StrEnum):
    GATEWAY_ROW = "gateway_row"
    NO_SUCH_ROW = "no_such_row"
    OTHER_PLUGIN = "other_plugin"
    NEEDS_SECRET = "needs_secret"
    REFUSED = "refused"
    SWITCHED_OFF = "switched_off"
    PRESET_COPY = "preset_copy"
    OUTRANKED = "outranked"
    UNCHECKED = "unchecked"
    UNSTATED = "unstated"  # the machine gave no reason that this version of dshweb knows

    @property
    def text(self) -> str:
        return _TEXTS[self]


# For these, no row is written.
LEFT_OUT = {Reason.GATEWAY_ROW, Reason.NO_SUCH_ROW, Reason.OTHER_PLUGIN, Reason.NEEDS_SECRET, Reason.REFUSED}

_TEXTS = {
    Reason.GATEWAY_ROW: gettext_noop("that row connects DSH to the gateway"),
    Reason.NO_SUCH_ROW: gettext_noop("this DSH has no such row, and dshweb installs nothing"),
    Reason.OTHER_PLUGIN: gettext_noop("in this DSH that row is another plugin, or a group of rows"),
    Reason.NEEDS_SECRET: gettext_noop("it needs a secret, and the team's never come down"),
    Reason.REFUSED: gettext_noop("DSH, or one of its plugins, does not start with these values"),
    Reason.SWITCHED_OFF: gettext_noop("that plugin is switched off in this DSH"),
    Reason.PRESET_COPY: gettext_noop("an agent preset runs a copy of that plugin, which dshweb cannot safely change"),
    Reason.OUTRANKED: gettext_noop("a default preset that is chosen in this DSH outranks it"),
    Reason.UNCHECKED: gettext_noop("it is written, but DSH was not seen to run with it"),
    Reason.UNSTATED: gettext_noop("it does not fit this DSH"),
}
