"""Why a shared entry is not known to be in effect on a machine. `sync` and the Machines page use the same words."""

from enum import StrEnum

from dshweb.dsh.client.command_errors import gettext_noop


class SkipReason(StrEnum):
    text: str

    def __new__(cls, value: str, text: str = "") -> "SkipReason":
        """Each member is the value that a machine reports, followed by the words that people see."""
        member = str.__new__(cls, value)
        member._value_ = value
        member.text = text
        return member

    GATEWAY_ROW = "gateway_row", gettext_noop("that row connects DSH to the gateway")
    NO_SUCH_ROW = "no_such_row", gettext_noop("this DSH has no such row, and dshweb installs nothing")
    OTHER_PLUGIN = "other_plugin", gettext_noop("in this DSH that row is another plugin, or a group of rows")
    NEEDS_SECRET = "needs_secret", gettext_noop("it needs a secret, and the team's never come down")
    REFUSED = "refused", gettext_noop("DSH, or one of its plugins, does not start with these values")
    SWITCHED_OFF = "switched_off", gettext_noop("that plugin is switched off in this DSH")
    PRESET_COPY = (
        "preset_copy",
        gettext_noop("an agent preset runs a copy of that plugin, which dshweb cannot safely change"),
    )
    OUTRANKED = "outranked", gettext_noop("a default preset that is chosen in this DSH outranks it")
    UNCHECKED = "unchecked", gettext_noop("it is written, but DSH was not seen to run with it")
    UNSTATED = "unstated", gettext_noop("it does not fit this DSH")  # the machine gave no reason that is known here
