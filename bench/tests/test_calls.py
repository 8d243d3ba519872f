"""The races of `python -m bench calls`."""

import numpy as np
import pytest

from bench.calls.case import Case, Race
from bench.experiments.calls import check, races


def test_a_peer_with_another_answer_is_refused():
    check(Race(lambda: [np.ones(3)], {"right": lambda: np.ones((1, 3))}))
    with pytest.raises(AssertionError, match="another answer"):
        check(Race(lambda: np.ones(3), {"wrong": lambda: np.array([1, 1, 1.1])}))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*(converge|iterations).*")
@pytest.mark.parametrize(("sizes", "output"), [((784, 9, 10), "softmax"), ((3, 9, 784), "identity")])
def test_each_race_runs_and_its_peers_agree(sizes, output, tmp_path):
    pytest.importorskip("torch")
    pytest.importorskip("skl2onnx")
    entered = [race(Case(sizes, output, rows, tmp_path)) for race in races().values() for rows in (1, 30)]
    assert sum(race is not None and race.agree for race in entered) > 20
    for race in filter(None, entered):
        check(race)
