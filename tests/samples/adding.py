"""The three things that adding up can give."""

import pytest

from flask_a2a import Rejected
from flask_a2a.samples.numbers import add_up


def words(*texts, **more):
    return add_up(*texts, **more)[0]


def data(*texts, **more):
    return add_up(*texts, **more)[1]


def refusal(*texts, **more):
    with pytest.raises(Rejected) as refused:
        add_up(*texts, **more)
    return str(refused.value)
