"""The names that a network's settings may take, and the optimizer's state that it holds."""

from fastnet._model import settings

ACTIVATIONS, OUTPUTS = settings.ACTIVATIONS, settings.OUTPUTS


def optimizer_steps(net):
    return net._model.optimizer_state.steps


def set_optimizer_steps(net, steps):
    net._model.optimizer_state = net._model.optimizer_state._replace(steps=steps)


def optimizer_moments(net):
    """One array, with a row for each kind of moment."""
    return net._model.optimizer_state.moments


def moments_of_first_weights(net):
    return [net._model.settings.split(moment)[0] for moment in optimizer_moments(net)]
