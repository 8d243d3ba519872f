"""The history under Ctrl-C and users' edits, and the schedules that read it."""

import math
import sys

import numpy as np
import pytest

from fastnet import History, optim
from tests.support.networks import blobs, classifier

X, LABELS = blobs()
Y = np.eye(3)[LABELS]


def test_the_historys_lists_are_equal_wherever_ctrl_c_could_come():
    net, lengths = classifier(), set()
    net.fit(X, Y, epochs=1)

    def look(frame, event, argument):
        frame.f_trace_opcodes = True
        lengths.add(tuple(map(len, vars(net.history).values())))
        return look

    before = sys.gettrace()
    sys.settrace(look)
    try:
        net.fit(X, Y, epochs=2, schedule=optim.Cosine())
    finally:
        sys.settrace(before)
    assert lengths == {(count,) * 5 for count in (1, 2, 3)}


@pytest.mark.parametrize("name", ["loss", "val_loss"])
def test_plateau_goes_on_after_a_list_was_cleared(name):
    history = History(loss=[5.0, 4.0, 3.0], val_loss=[1.0, 2.0, 3.0])
    getattr(history, name).clear()
    history.loss += [2.0, 1.0]
    history.val_loss += [0.5, 0.6]
    assert optim.Plateau(0.5, patience=0)(len(history), 9, history) == 0.5


def test_clearing_the_losses_restarts_a_schedule():
    net = classifier()
    first = net.fit(X, Y, epochs=3, schedule=optim.Cosine())
    net.history.loss.clear()
    assert net.fit(X, Y, epochs=3, schedule=optim.Cosine()).lr == first.lr


def test_plateau_judges_each_epoch_once():
    judged = []

    class Loss(float):
        def __lt__(self, other):
            judged.append(self)
            return float(self) < other

    plateau, history = optim.Plateau(0.5, patience=99), History()
    for epoch in range(301):
        history.loss.append(Loss(1))
        history.val_loss.append(math.nan)
        factor = plateau(epoch, 301, history)
    assert (factor, len(judged)) == (0.125, 301)
    history.loss[-1] = 0.5
    assert plateau(301, 302, history) == 0.25
