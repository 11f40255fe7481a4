"""A member's machine: DSH's home, the commands, and the real DSH to boot from it."""

import sys

from click.testing import CliRunner

from dshweb.cli import main
from dshweb.dsh.client.patch_rows import compose, config_of
from dshweb.dsh.client.patches import Patch
from dshweb.team import members, tokens
from tests.support.dsh import Dsh

PATCH, PROFILE_PATCH = "cordis.patch.yml", "profiles/web/cordis.patch.yml"


class Laptop:
    def __init__(self, home, site, member="mei"):
        self.home, self.url = home, site.url
        self.member = members.add(member, "member", members.hash_password(None), by=None)
        self.token = self.new_token()
        self.has_dsh = False  # asking it takes most of a second, and a sync then starts it

    def new_token(self):
        return tokens.create(self.member, "laptop", by=None).reveal()

    @property
    def dsh(self):
        return Dsh(self.home)

    def run(self, *arguments, stdin="", ok=True, **env):
        program = self.dsh.quiet_program() if self.has_dsh else sys.executable  # Python refuses DSH's options
        env = {"DSH_HOME": str(self.home), **env}
        done = CliRunner().invoke(main, [*arguments, "--dsh", program], stdin, env, catch_exceptions=False)
        assert (done.exit_code == 0) == ok, done.output
        assert self.token not in done.output
        return done.output

    def connect(self, url=None, **options):
        return self.run("connect", url or self.url, "--token-stdin", **{"stdin": f"{self.token}\n", **options})

    def sync(self):
        return self.run("sync", "--yes")

    def write(self, name, content):
        file = self.home / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        file.chmod(0o600)

    def read(self, name=PATCH):
        return (self.home / name).read_bytes().decode()

    def files(self):
        return {file.name: file.read_bytes() for file in self.home.glob("*") if file.is_file()}

    def config(self, row_id):
        return config_of(compose(Patch(PATCH, self.read()).rows).get(row_id))
