"""What leaves the server for DSH's files: shared entries, and any entry as a patch row."""

from dataclasses import replace

from django.utils.translation import gettext as _

from dshweb.entries import routing, snapshots
from dshweb.entries.plugins import WEB
from dshweb.entries.routing import Entries
from dshweb.entries.snapshots import Snapshot
from dshweb.errors import Invalid
from dshweb.harness import dialect
from dshweb.machines.names import FETCH_PROVIDERS, TAVILY, TAVILY_SWITCH
from dshweb.machines.outcomes import safe
from dshweb.machines.withholding import without_secrets
from dshweb.schema import documents
from dshweb.schema.documents import Config, Path
from dshweb.schema.shapes import Shape
from providers.contract import Operation
from providers.wire import Json


def synced(entries: Entries) -> list[Snapshot]:
    """A shared entry that is off or invalid is withdrawn. Sent as `disabled`, it could stop DSH from starting."""
    return [entry for entry in entries.values() if entry.shared and entry.enabled and not entry.problems]


def for_sync(entry: Snapshot) -> Json:
    config, withheld = _settings(entry)
    return {
        "id": entry.id,
        "package": entry.plugin.package,
        "revision": entry.revision,
        "config": config,
        "defaults": _displaced(entry.plugin.shape, config),
        "withheld": withheld,
        "valid": not withheld or not replace(entry, base=config, user={}).problems,  # without what is withheld
    }


def export(entry: Snapshot) -> str:
    config, withheld = _settings(entry)
    row: Config = {"id": entry.id}
    if entry.plugin.package:
        row["name"] = entry.plugin.package
    row["config"] = _providers() if entry.id == WEB else documents.merge(_displaced(entry.plugin.shape, config), config)
    if entry.plugin.vendor and not entry.plugin.switch and not entry.enabled:
        row["disabled"] = True
    notes = [_("A row for cordis.patch.yml. It replaces the row's whole config.")]
    if entry.plugin.name == TAVILY and entry.enabled:
        notes.append(_("This plugin is on only while %(name)s is set.") % {"name": TAVILY_SWITCH})
    if withheld:
        names = ", ".join(".".join(map(safe, path)) for path in withheld)
        notes.append(_("Secrets are left out: %(names)s.") % {"names": names})
    return "".join(f"# {note}\n" for note in notes) + dialect.dump([row])


def _settings(entry: Snapshot) -> tuple[Config, list[Path]]:
    """What people have set. Defaults stay the plugin's own."""
    return without_secrets(entry.plugin, documents.merge(entry.base, entry.user))


def _displaced(shape: Shape, config: Config) -> Config:
    """The defaults of the objects that `config` touches. The form merges them in; DSH uses one only in its absence."""
    own = _object_default(shape)
    variant = shape.variant_of(documents.merge(own, config))
    if variant is None:
        return {}
    inner = {name: _displaced(variant.child(name), item) for name, item in config.items() if isinstance(item, dict)}
    same_branch = variant is shape.variant_of(own)
    return documents.merge({name: found for name, found in inner.items() if found}, own if same_branch else {})


def _object_default(shape: Shape) -> Config:
    try:
        return documents.as_data(shape.default) if isinstance(shape.default, dict) else {}
    except Invalid:  # a schema's default may hold an expression, which DSH would run
        return {}


def _providers() -> Config:
    """DSH's own `web` names providers, not rows, and has none of the gateway's other settings."""
    entries = snapshots.every(built_in_only=True)
    config = {"searchProvider": "deepseek-official", "fetchProvider": "http"}
    for operation, field in routing.PINS.items():
        chosen = routing.first_choice(entries, operation)
        if chosen and (operation is Operation.SEARCH or chosen.plugin.provider_id in FETCH_PROVIDERS):
            config[field] = chosen.plugin.provider_id
    return config
