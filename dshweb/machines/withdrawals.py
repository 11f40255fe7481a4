"""Which shared entries members would lose to a newer schema."""

from collections.abc import Iterable

from dshweb.entries.importing import Candidate
from dshweb.machines.sharing import synced


def withdrawn_by(candidates: Iterable[Candidate]) -> list[str]:
    """The ids of the entries that `dshweb sync` brings today, and would no longer."""
    effects = [effect for candidate in candidates for effect in candidate.effects]
    before = synced({effect.before.id: effect.before for effect in effects})
    after = synced({effect.after.id: effect.after for effect in effects})
    return sorted({entry.id for entry in before} - {entry.id for entry in after})
