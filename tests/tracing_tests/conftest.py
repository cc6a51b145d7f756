import pytest

from tracing_tests.collector import Collector


@pytest.fixture
def collector():
    with Collector() as collector:
        yield collector
