"""Why a shared entry is not known to be in effect on a machine. `sync` and the Machines page use the same words."""

from enum import StrEnum

from dshweb.dsh.client.command_errors import gettext_noop


class SkipReason(StrEnum):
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
LEFT_OUT = {
    SkipReason.GATEWAY_ROW,
    SkipReason.NO_SUCH_ROW,
    SkipReason.OTHER_PLUGIN,
    SkipReason.NEEDS_SECRET,
    SkipReason.REFUSED,
}

_TEXTS = {
    SkipReason.GATEWAY_ROW: gettext_noop("that row connects DSH to the gateway"),
    SkipReason.NO_SUCH_ROW: gettext_noop("this DSH has no such row, and dshweb installs nothing"),
    SkipReason.OTHER_PLUGIN: gettext_noop("in this DSH that row is another plugin, or a group of rows"),
    SkipReason.NEEDS_SECRET: gettext_noop("it needs a secret, and the team's never come down"),
    SkipReason.REFUSED: gettext_noop("DSH, or one of its plugins, does not start with these values"),
    SkipReason.SWITCHED_OFF: gettext_noop("that plugin is switched off in this DSH"),
    SkipReason.PRESET_COPY: gettext_noop(
        "an agent preset runs a copy of that plugin, which dshweb cannot safely change"
    ),
    SkipReason.OUTRANKED: gettext_noop("a default preset that is chosen in this DSH outranks it"),
    SkipReason.UNCHECKED: gettext_noop("it is written, but DSH was not seen to run with it"),
    SkipReason.UNSTATED: gettext_noop("it does not fit this DSH"),
}
