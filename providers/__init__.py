"""The search vendors. Every folder here is taken to be one vendor, so there is no list to edit."""

import pkgutil
from functools import cache
from importlib import import_module

from providers.contract import Vendor
from providers.simulation import Simulator


@cache
def vendors() -> dict[str, Vendor]:
    folders = [module.name for module in pkgutil.iter_modules(__path__) if module.ispkg]
    return {folder: import_module(f"providers.{folder}.vendor").VENDOR for folder in folders}


def simulator(vendor_id: str) -> Simulator:
    """A new simulator of that vendor, not yet listening."""
    instance: Simulator = import_module(f"providers.{vendor_id}.simulator").SIMULATOR()
    return instance
