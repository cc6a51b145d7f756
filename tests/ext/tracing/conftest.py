import pytest

from ext.tracing.collector import Collector


@pytest.fixture
def collector():
    with Collector() as collector:
        yield collector
