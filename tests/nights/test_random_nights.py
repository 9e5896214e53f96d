"""A few of the nights that `./run nights` draws by the hundred."""

import pytest
from random_night import judge


@pytest.mark.parametrize("seed", range(12))
def test_a_random_night_is_right_or_warned_about(seed):
    judgement = judge(seed)
    assert judgement.passed, judgement
