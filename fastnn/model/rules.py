"""The built-in timing rules. Amplitudes are positive and in the weight's unit, and time constants are in ms."""

import math
from typing import Any

from ..checks import ANY_NUMBER, NON_NEGATIVE
from .definition import parameter, state
from .functions import clip, exp, expm1, maximum, minimum, where
from .plasticity import PlasticityRule, post_trace, pre_trace


class STDP(PlasticityRule):
    """Additive STDP over all pairs: a pair that is t apart adds a_plus * exp(-t / tau_plus) if the presynaptic spike
    comes first, and else takes away a_minus * exp(-t / tau_minus). Weights are kept from `w_min` to `w_max`.

    Times are in ms. Amplitudes are positive, and in the weight's unit.
    """

    a_plus: float = parameter(domain=NON_NEGATIVE)
    a_minus: float = parameter(domain=NON_NEGATIVE)
    tau_plus: float = 20.0
    tau_minus: float = 20.0
    w_min: float = parameter(0.0, ANY_NUMBER)
    w_max: float = parameter(math.inf, ANY_NUMBER)
    pre: float = pre_trace("tau_plus")
    post: float = post_trace("tau_minus")

    def on_pre(self, w: Any) -> Any:
        return maximum(w - self.a_minus * self.post, self.w_min)

    def on_post(self, w: Any) -> Any:
        return minimum(w + self.a_plus * self.pre, self.w_max)


class WeightDependentSTDP(STDP):
    """STDP with soft bounds (Gütig et al. 2003). With x the weight's position from `w_min` (0) to `w_max` (1),
    potentiation is scaled by (1 - x) ** mu_plus, and depression by x ** mu_minus.

    `a_plus` and `a_minus` are in the weight's unit, and `tau_plus` and `tau_minus` in ms.
    """

    w_min: float = parameter(0.0)
    w_max: float = parameter()
    mu_plus: float = parameter(1.0, NON_NEGATIVE)
    mu_minus: float = parameter(1.0, NON_NEGATIVE)

    def on_pre(self, w: Any) -> Any:
        return maximum(w - self.a_minus * self._share(w - self.w_min) ** self.mu_minus * self.post, self.w_min)

    def on_post(self, w: Any) -> Any:
        return minimum(w + self.a_plus * self._share(self.w_max - w) ** self.mu_plus * self.pre, self.w_max)

    def _share(self, distance: Any) -> Any:
        return maximum(distance, 0) / where(self.w_max > self.w_min, self.w_max - self.w_min, 1)


class RewardSTDP(STDP):
    """Reward-modulated STDP (Izhikevich 2007). Pairs change each synapse's `eligibility` as STDP changes a weight.

    It decays with `tau_eligibility`, and dw/dt = reward * eligibility, per ms. `sim.set(connection, reward=...)` sets
    the reward, which stays until it is set again.

    `a_plus`, `a_minus`, `w_min` and `w_max` are in the weight's unit, and `tau_plus` and `tau_minus` in ms.
    """

    tau_eligibility: float = 1000.0
    reward: float = 0.0
    eligibility: float = state(0.0)

    def on_pre(self, w: Any) -> Any:
        return {"eligibility": self.eligibility - self.a_minus * self.post}

    def on_post(self, w: Any) -> Any:
        return {"eligibility": self.eligibility + self.a_plus * self.pre}

    def drift(self, w: Any, elapsed: Any) -> Any:
        fading = -elapsed / self.tau_eligibility
        gained = -self.reward * self.tau_eligibility * self.eligibility * expm1(fading)
        return {"w": clip(w + gained, self.w_min, self.w_max), "eligibility": self.eligibility * exp(fading)}


class PowerLawSTDP(PlasticityRule):
    """Morrison, Aertsen and Diesmann (2007): a causal pair adds rate * w ** mu * exp(-t / tau_plus), and the other kind
    takes away rate * alpha * w * exp(-t / tau_minus). The reference weight is 1 in the weight's unit, and
    times are in ms.
    """

    rate: float = parameter(0.1, NON_NEGATIVE)
    alpha: float = parameter(0.0513, NON_NEGATIVE)
    mu: float = parameter(0.4, NON_NEGATIVE)
    tau_plus: float = 15.0
    tau_minus: float = 30.0
    pre: float = pre_trace("tau_plus")
    post: float = post_trace("tau_minus")

    def on_pre(self, w: Any) -> Any:
        return maximum(w - self.rate * self.alpha * w * self.post, 0)

    def on_post(self, w: Any) -> Any:
        return w + self.rate * self.pre * w**self.mu

    def bounds(self) -> tuple[float, float]:
        return 0.0, math.inf


class TripletSTDP(PlasticityRule):
    """The all-to-all triplet rule of Pfister and Gerstner (2006), with their visual cortex fit as defaults.

    A target's spike adds pre * (a2_plus + a3_plus * slow_post); a source's takes away post * (a2_minus + a3_minus *
    slow_pre). The four traces decay with `tau_plus`, `tau_y`, `tau_minus` and `tau_x`, in ms. Amplitudes are in the
    weight's unit, and weights are kept from `w_min` to `w_max`.
    """

    a2_plus: float = parameter(5e-10, NON_NEGATIVE)
    a3_plus: float = parameter(6.2e-3, NON_NEGATIVE)
    a2_minus: float = parameter(7e-3, NON_NEGATIVE)
    a3_minus: float = parameter(2.3e-4, NON_NEGATIVE)
    tau_plus: float = 16.8
    tau_minus: float = 33.7
    tau_x: float = 101.0
    tau_y: float = 125.0
    w_min: float = parameter(0.0, ANY_NUMBER)
    w_max: float = parameter(math.inf, ANY_NUMBER)
    pre: float = pre_trace("tau_plus")
    slow_pre: float = pre_trace("tau_x")
    post: float = post_trace("tau_minus")
    slow_post: float = post_trace("tau_y")

    def on_pre(self, w: Any) -> Any:
        return maximum(w - self.post * (self.a2_minus + self.a3_minus * self.slow_pre), self.w_min)

    def on_post(self, w: Any) -> Any:
        return minimum(w + self.pre * (self.a2_plus + self.a3_plus * self.slow_post), self.w_max)


class InhibitorySTDP(PlasticityRule):
    """Vogels et al. (2011): inhibition grows or shrinks until its target fires at about `target_rate` Hz.

    Each pair strengthens the synapse by rate * exp(-|t| / tau), and each presynaptic spike weakens it by rate * 2 *
    target_rate * tau. Weights stay between 0 and `w_max`, which is negative for a synapse with negative weights.
    `rate` is in the weight's unit, and `tau` in ms.
    """

    rate: float = parameter(domain=NON_NEGATIVE)
    target_rate: float = parameter(3.0, NON_NEGATIVE)
    tau: float = 20.0
    w_max: float = parameter(math.inf, ANY_NUMBER)
    pre: float = pre_trace("tau")
    post: float = post_trace("tau")

    def on_pre(self, w: Any) -> Any:
        return self._strengthened(w, self.post - 2 * self.target_rate * self.tau / 1000)

    def on_post(self, w: Any) -> Any:
        return self._strengthened(w, self.pre)

    def _strengthened(self, w: Any, amount: Any) -> Any:
        signed_rate = where(self.w_max < 0, -self.rate, self.rate)
        return clip(w + signed_rate * amount, minimum(self.w_max, 0), maximum(self.w_max, 0))

    def bounds(self) -> tuple[float, float]:
        return min(self.w_max, 0), max(self.w_max, 0)
