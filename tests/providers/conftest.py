from tests.providers.made_up import made_up_vendors  # noqa: F401
