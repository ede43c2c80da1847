"""Slow, plain twins of the networks that learn, and what their tests share."""

import numpy as np
import pytest

from fastnn import machine, team
from fastnn.learn.backprop import passes

unconverged = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
UNITS = {
    "identity": lambda z: z,
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "logistic": lambda z: 1 / (1 + np.exp(-z)),
}


def use_every_thread(monkeypatch):
    monkeypatch.setattr(machine, "usable_cores", lambda: 64)
    monkeypatch.setattr(team, "WORTH_WAKING_SECONDS", 0)
    monkeypatch.setattr(passes, "_LEAST_SHARE_SECONDS", 1e-15)


def groups(model):
    return [getattr(model, name) for name in ("coefs_", "intercepts_", "recurrent_coefs_") if hasattr(model, name)]


def flat(parameters):
    return np.concatenate([np.ravel(array) for group in parameters for array in group])


def weights(model):
    return flat(groups(model))


def central_differences(model, loss, step=1e-6):
    slopes = []
    for array in (array for group in groups(model) for array in group):
        for at in np.ndindex(array.shape):
            kept, ends = array[at], []
            for shift in (step, -step):
                array[at] = kept + shift
                ends.append(loss())
            array[at] = kept
            slopes.append((ends[0] - ends[1]) / (2 * step))
    return np.array(slopes)


def run_sequence(model, steps, contexts=None):
    """An Elman or Jordan network's outputs, and its context units afterwards."""
    is_elman, outputs = type(model).__name__ == "ElmanRegressor", []
    contexts = contexts or [np.zeros(len(loop)) for loop in model.recurrent_coefs_]
    for row in steps:
        layers = []
        for k, (coef, intercept) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
            z = row @ coef + intercept + (contexts[k] @ model.recurrent_coefs_[k] if k < len(contexts) else 0)
            layers.append(row := UNITS[model.activation](z) if k < len(model.coefs_) - 1 else z)
        copied = layers[:-1] if is_elman else layers[-1:]
        contexts = [model.context_decay * old + new for old, new in zip(contexts, copied, strict=True)]
        outputs.append(row)
    return np.array(outputs), contexts


def run_spiking(model, raster, label):
    """One sample's readouts, rasters, loss and surrogate gradients, without L2.

    Beside each value goes its derivative by every parameter, carried forward in time, so this shares no reasoning with
    the backward pass.
    """
    arrays = [array for group in groups(model) for array in group]
    count, depth = sum(array.size for array in arrays), len(model.coefs_)
    seeds = np.split(np.eye(count), np.cumsum([array.size for array in arrays])[:-1])
    seeds = [seed.reshape(*array.shape, count) for seed, array in zip(seeds, arrays, strict=True)]
    decay, threshold, slope = np.exp(-model.dt / model.tau_m), model.threshold, model.surrogate_slope
    synaptic_decay = 0 if model.tau_syn is None else np.exp(-model.dt / model.tau_syn)

    def through(index, spikes, d_spikes):
        return spikes @ arrays[index], arrays[index].T @ d_spikes + np.tensordot(spikes, seeds[index], 1)

    below, rasters, loss, d_loss = [(row, np.zeros((row.size, count))) for row in raster * 1.0], [], 0, 0
    for k, bias in enumerate(model.intercepts_):
        is_output, outputs, d_bias = k == depth - 1, [], seeds[depth + k]
        current = left = wait = spikes = np.zeros(bias.size)
        d_current = d_left = d_spikes = np.zeros((bias.size, count))
        for arriving in below:
            inflow, d_inflow = through(k, *arriving)
            if model.recurrent and not is_output:
                echo, d_echo = through(2 * depth + k, spikes, d_spikes)
                inflow, d_inflow = inflow + echo, d_inflow + d_echo
            current, d_current = synaptic_decay * current + inflow, synaptic_decay * d_current + d_inflow
            v, d_v = left + current + bias, d_left + d_current + d_bias
            if is_output and model.readout == "voltage":
                left, d_left = decay * (v - bias), decay * (d_v - d_bias)
                outputs.append((v / len(raster), d_v / len(raster)))
                continue
            is_free, u = wait <= 0, slope * (v - threshold)
            spikes = (is_free & (v >= threshold)) * 1.0
            surrogate = 1 / (1 + u**2) if model.surrogate == "atan" else 1 / (1 + abs(u)) ** 2
            d_spikes = (is_free * surrogate)[:, None] * d_v
            kept, drop = (decay + 0 * v, threshold * spikes) if model.reset == "subtract" else (decay * (1 - spikes), 0)
            left, d_left = (
                np.where(is_free, kept * v - drop, left),
                np.where(is_free[:, None], kept[:, None] * d_v, d_left),
            )
            wait = np.where(spikes, round(model.refractory / model.dt), wait - 1)
            outputs.append((spikes, d_spikes))
        total, d_total = (sum(each) for each in zip(*outputs, strict=True))
        if not is_output:
            duration = len(raster) * model.dt
            excess = total / duration - model.target_rate / 1000
            loss += model.rate_penalty * np.mean(excess**2)
            d_loss += model.rate_penalty * 2 * excess @ d_total / duration / bias.size
        if not is_output or model.readout == "count":
            rasters.append(np.array([spikes for spikes, _ in outputs], bool))
        below = outputs
    shares = np.exp(total - total.max()) / np.exp(total - total.max()).sum()
    return total, rasters, loss - np.log(shares[label]), d_loss + shares @ d_total - d_total[label]
