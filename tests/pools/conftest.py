from datetime import UTC, datetime

import pytest
import time_machine


@pytest.fixture
def clock():
    with time_machine.travel(datetime(2027, 3, 10, 12, tzinfo=UTC)) as traveller:
        yield traveller
