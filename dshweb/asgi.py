"""What each worker of `dshweb serve` loads."""

import gc
import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dshweb.settings")
django.setup()

from dshweb.server import watchdog  # noqa: E402 (models can be imported only once Django is set up)
from dshweb.server.app import App  # noqa: E402

watchdog.start()
application = App()

# Imported objects never become garbage, and a call leaves little of it, so collect less often than Python would.
gc.freeze()
gc.set_threshold(20_000)
