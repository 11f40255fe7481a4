"""Who may do what. Pages and the API both ask this one table."""

from dataclasses import dataclass
from enum import StrEnum

from dshweb.team.models import Member, Role


class Permission(StrEnum):
    SEE_STATUS = "see_status"  # entries' state, pools' totals, and one's own usage and tokens
    EDIT_CONFIG = "edit_config"  # read and change entries, see masked keys, and run connection tests
    MANAGE_KEYS = "manage_keys"
    MANAGE_TEAM = "manage_team"  # members, budgets, everyone's activity and the audit log
    MANAGE_SERVER = "manage_server"  # approved origins, plugins and alerts


GRANTS: dict[str, frozenset[Permission]] = {
    Role.MEMBER: frozenset({Permission.SEE_STATUS}),
    Role.EDITOR: frozenset({Permission.SEE_STATUS, Permission.EDIT_CONFIG}),
    Role.ADMIN: frozenset(Permission),
}


def may(member: Member, permission: Permission) -> bool:
    return member.is_active and permission in GRANTS[member.role]


@dataclass(frozen=True)
class ActionLink:
    """A link to the page where something can be done, shown only to members who have the permission it `needs`."""

    label: str
    needs: Permission
    view: str
    arguments: tuple[str | int, ...] = ()
    suffix: str = ""
