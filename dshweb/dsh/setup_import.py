"""Bringing in someone's set-up, all or nothing. A dry run is the same work, rolled back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from django.db import transaction
from django.utils.translation import gettext as _

from dshweb.core.db.locks import write_and_notify_workers
from dshweb.core.errors import InvalidInputError, RequestError
from dshweb.dsh.client.command_errors import UnreadableFileError
from dshweb.dsh.client.dsh_names import ADDON_SEARCH_ROW, MODEL_KEY
from dshweb.dsh.client.setup_files import Setup, SetupFile, read_setup
from dshweb.dsh.setup_entries import EntryCandidate, EntryCandidates
from dshweb.dsh.setup_keys import KeyImporter
from dshweb.dsh.setup_report import ImportedEntry, ImportReport, safe_name
from dshweb.entries import loading, pins, plugins, store
from dshweb.entries.plugins import WEB
from dshweb.entries.snapshots import KeySource
from dshweb.pools import pools
from dshweb.schemaforms.documents import ConfigOp
from dshweb.team import audit
from dshweb.team.models import Member
from providers.contract import Operation

MAX_FILES = 20
MAX_BYTES = 256 * 1024
MAX_NAMES = 500


@dataclass(frozen=True)
class ImportChoices:
    leave_out: Collection[str] = ()  # row ids
    model_key: bool = False  # whether the team may search on this person's model key


def import_files(files: Sequence[SetupFile], choices: ImportChoices, *, by: Member, dry_run: bool) -> ImportReport:
    setup = _read_checked(files)
    with write_and_notify_workers():
        report = _SetupImport(setup, choices, by).run()
        if (problems := report.problems) and not dry_run:
            listed = " ".join(f"{row_id}: {problem}" for row_id, problem in problems.items())
            raise InvalidInputError(_("Nothing was imported. %(problems)s") % {"problems": listed}, problems)
        if report.changes_something and not dry_run:
            audit.record(by, "setup.import", ", ".join(safe_name(file.base_name) for file in files))
        else:
            transaction.set_rollback(True)
    return report


def _read_checked(files: Sequence[SetupFile]) -> Setup:
    if not any(file.kind for file in files):
        raise InvalidInputError(
            _("Choose at least one of DSH's files, under its own name, such as cordis.patch.yml or .env.")
        )
    if len(files) > MAX_FILES or sum(len(file.content) for file in files) > MAX_BYTES:
        limits = {"files": MAX_FILES, "size": MAX_BYTES // 1024}
        raise InvalidInputError(_("An import takes up to %(files)d files and %(size)d KiB in all.") % limits)
    try:
        setup = read_setup(files)
    except UnreadableFileError as error:
        raise InvalidInputError(_at_line(error.file, error.line, _(error.reason))) from None
    if len(setup.rows) + len(setup.settings) + len(setup.credentials) + len(setup.skipped_lines) > MAX_NAMES:
        raise InvalidInputError(_("An import takes up to %(most)d rows and credentials.") % {"most": MAX_NAMES})
    return setup


def _at_line(file: str, line: int, reason: str) -> str:
    return _("%(file)s, line %(line)d: %(reason)s") % {"file": safe_name(file), "line": line, "reason": reason}


class _SetupImport:
    def __init__(self, setup: Setup, choices: ImportChoices, by: Member) -> None:
        self._setup = setup
        self._choices = choices
        self._by = by
        self._report = ImportReport()
        self._before = loading.list_entries()
        self._candidates = EntryCandidates(setup, self._report)

    def run(self) -> ImportReport:
        # This comes first, since finding a pinned provider can add a candidate.
        pinned = {operation: self._pinned_candidate(operation) for operation in pins.PIN_FIELDS}
        candidates = self._candidates.by_id.values()
        importer = KeyImporter(self._setup, self._report, self._choices.model_key, self._by)
        importer.add_keys(candidate for candidate in candidates if candidate.id not in self._choices.leave_out)
        importer.set_strategy()
        for candidate in candidates:
            self._create_entry(candidate)
        for operation, pinned_candidate in pinned.items():
            if pinned_candidate:
                self._pin(operation, pinned_candidate.id)
        self._report_unused()
        return self._report

    def _pinned_candidate(self, operation: Operation) -> EntryCandidate | None:
        """The candidate for the provider that the `web` row names. One is added if only a bundle mounts it."""
        candidates = self._candidates
        field = pins.PIN_FIELDS[operation]
        named = candidates.web.get(field)
        if named is None:  # the add-on's bundle pins its search, and bundles are not among the files
            addon = candidates.of_provider(plugins.get(ADDON_SEARCH_ROW).provider_id)
            return addon if operation is Operation.SEARCH and addon and addon.enabled else None
        offering = (plugin for plugin in plugins.built_in().values() if plugin.offers(operation))
        plugin = next((plugin for plugin in offering if named and plugin.provider_id == named), None)
        if plugin is None or named in candidates.gateway_providers:
            self._report.leave_out(_("It names a provider that does not run in dshweb."), WEB, field)
            return None
        if not candidates.of_provider(named) and (self._choices.model_key or not _uses_model_key(plugin)):
            bundled = EntryCandidate(plugin.name, plugin, {}, enabled=plugin.name != ADDON_SEARCH_ROW)
            candidates.by_id.setdefault(plugin.name, bundled)
        if (candidate := candidates.of_provider(named)) is None:
            self._report.leave_out(_("It names DSH's stock search, which runs on a model key."), WEB, field)
        return candidate

    def _create_entry(self, candidate: EntryCandidate) -> None:
        if candidate.id in self._before:
            why = _("The team already has an entry with this id, and it stays as it is.")
            self._report.leave_out(why, candidate.id)
            return
        fields = [safe_name(name) for name in candidate.base]
        new = ImportedEntry(candidate.id, candidate.plugin.name, fields, candidate.id not in self._choices.leave_out)
        self._report.entries.append(new)
        if not new.chosen:
            return
        # Every DSH has its stock search on. Without a key it would only get in the way of the others.
        enabled = candidate.enabled and (not _uses_model_key(candidate.plugin) or _has_keys(candidate.pool_name))
        base = candidate.base | candidate.plugin.demo_base
        try:
            with transaction.atomic():
                entry = store.create(candidate.id, candidate.plugin.name, base, enabled=enabled, by=self._by)
        except RequestError as error:
            by_field = " ".join(f"{safe_name(name)}: {why}" for name, why in error.fields.items())
            new.problem = by_field or error.message
            return
        new.enabled = entry.enabled
        if entry.base_url_problem:
            new.warning = _("Its base URL is not one that keys may go to yet. The entry's page says why.")
        elif entry.plugin.vendor and entry.key_source is KeySource.NONE:
            new.warning = _("It has no key yet.")

    def _pin(self, operation: Operation, row_id: str) -> None:
        """An import never takes the team's searches away from the entry that serves them."""
        field = pins.PIN_FIELDS[operation]
        entries = loading.list_entries(built_in_only=True)
        serving = pins.first_choice(self._before, operation)
        if serving and serving.id == row_id:
            return
        if serving:
            why = _("The team already uses %(id)s. Change that under Routing.") % {"id": serving.id}
            self._report.leave_out(why, WEB, field)
        elif row_id not in pins.entries_offering(entries, operation) or not entries[row_id].enabled:
            self._report.leave_out(_("The entry that it names is off, or is not being imported."), WEB, field)
        elif entries[WEB].value.get(field) != row_id or self._before[WEB].value.get(field) != row_id:
            store.mutate(WEB, [ConfigOp("set", (field,), row_id)], seen=entries[WEB].revision, by=self._by)
            self._report.settings[f"{WEB}.{field}"] = row_id

    def _report_unused(self) -> None:
        setup = self._setup
        leave_out = self._report.leave_out
        for name in sorted(self._candidates.web.keys() - pins.PIN_FIELDS.values()):
            leave_out(_("The plugin has no such field, so DSH ignores it."), WEB, name)
        for row_id in setup.written_by_dshweb:
            leave_out(_("A row that dshweb itself wrote."), row_id)
        for name, line in setup.skipped_lines:
            leave_out(_at_line(name, line, _("This is not a NAME=value line. Check its quotes.")), name)
        for name in setup.unknown_files:
            leave_out(_("Not one of the files that dshweb reads."), name)
        if setup.nameless_rows:
            leave_out(_("Rows without an id, which DSH ignores: %(count)d.") % {"count": setup.nameless_rows}, "id")


def _uses_model_key(plugin: plugins.Plugin) -> bool:
    return plugin.vendor is not None and MODEL_KEY in plugin.vendor.key_variables


def _has_keys(pool_name: str) -> bool:
    pool = pools.find(pool_name)
    return pool is not None and pool.keys.exists()
