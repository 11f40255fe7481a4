"""Working out each profile's rows from DSH's layers: the bundles, then the profile's patch, then the home patch."""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

from dshweb.dsh.client.command_errors import UnreadableFileError, decode_file
from dshweb.dsh.client.dsh_names import PATCH_FILE, SETTINGS_FILE
from dshweb.dsh.client.home import Home
from dshweb.dsh.client.patch_rows import Row, compose, config_of, id_of
from dshweb.dsh.client.patches import Patch

DUMP_SECONDS = 30
WEB_PROFILE = "web"


class Layers:
    def __init__(self, home: Home, dsh: str | None = None) -> None:
        self.home = home
        files = [*home.folder.glob("profiles/*/package.json"), *home.folder.glob(f"profiles/*/{PATCH_FILE}")]
        # `web` comes first, since DSH's own forms save there. If DSH has yet to create it, it comes last.
        existing = sorted({file.parent.name for file in files}, key=lambda name: (name != WEB_PROFILE, name))
        self.profiles = existing if WEB_PROFILE in existing else [*existing, WEB_PROFILE]
        self._dsh = dsh or shutil.which("dsh") or shutil.which("dsh", path=Path(sys.executable).parent)

    @cached_property
    def bundles(self) -> dict[str, list[Row] | None]:
        """Each profile's bundled rows, or None if DSH could not be asked. The stock ones are inside its program."""
        with ThreadPoolExecutor() as threads:
            return dict(zip(self.profiles, threads.map(self._ask_for_bundles, self.profiles), strict=True))

    @cached_property
    def _profile_patches(self) -> dict[str, list[Row]]:
        return {profile: self.home.read_patch(f"profiles/{profile}/{PATCH_FILE}").rows for profile in self.profiles}

    @cached_property
    def settings(self) -> dict[str, dict[str, Any]]:
        try:
            sections = self.home.read_mapping(SETTINGS_FILE)
        except UnreadableFileError:  # DSH cannot use it either, and `overrides` warns of it
            return {}
        return {name: fields for name, fields in sections.items() if isinstance(fields, dict)}

    @property
    def bundles_known(self) -> bool:
        return None not in self.bundles.values()

    @property
    def may_hide_fields(self) -> bool:
        """Whether a profile that DSH could not be asked about has bundles beyond the stock ones."""
        unknown = [profile for profile, bundled in self.bundles.items() if bundled is None]
        return any((self.home.folder / "profiles" / profile / "node_modules").exists() for profile in unknown)

    def compose_profiles(self, home_rows: list[Row]) -> dict[str, dict[str, Row]]:
        """Each profile's rows, if the home patch were these."""
        return {
            profile: compose(self.patches_of(profile, home_rows), self.bundles[profile]) for profile in self.profiles
        }

    def patches_of(self, profile: str, home_rows: list[Row]) -> list[Row]:
        """Every patch row that applies above a profile's bundles, lowest first."""
        own = self._profile_patches[profile]
        rows = compose(own, self.bundles[profile])
        # DSH moves an old settings.yaml into the profile's patch at its next start, so it counts as there.
        moved = [{"id": name, "config": config_of(rows.get(name)) | fields} for name, fields in self.settings.items()]
        return own + moved + home_rows

    def base_row(self, row_id: str, rows: dict[str, dict[str, Row]]) -> Row | None:
        """The row to build on. One home row serves all profiles, so prefer the first whose own patch sets this id."""
        profiles = [profile for profile in self.profiles if row_id in rows[profile]]
        profiles.sort(key=lambda profile: all(id_of(row) != row_id for row in self._profile_patches[profile]))
        return rows[profiles[0]][row_id] if profiles else None

    def run_dsh(
        self, profile: str, arguments: list[str], home: Path, cwd: Path, seconds: float
    ) -> subprocess.CompletedProcess[bytes]:
        if self._dsh is None:
            raise FileNotFoundError("dsh")
        command = [self._dsh, "--profile", profile, *arguments]
        env = os.environ | {"DSH_HOME": str(home)}
        return subprocess.run(command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds)

    def _ask_for_bundles(self, profile: str) -> list[Row] | None:
        with tempfile.TemporaryDirectory() as scratch:
            # DSH creates the profile that it is asked about, so one that does not exist yet is asked about elsewhere.
            exists = (self.home.folder / "profiles" / profile / "package.json").exists()
            home = self.home.folder if exists else Path(scratch)
            try:
                result = self.run_dsh(profile, ["--dump-default-config"], home, Path(scratch), DUMP_SECONDS)
                result.check_returncode()
                return Patch("dsh", decode_file("dsh", result.stdout)).rows or None
            except (OSError, subprocess.SubprocessError, UnreadableFileError):
                return None
