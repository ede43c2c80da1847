"""Time training or prediction on JAX, with a whole epoch compiled as one scan. Arguments: see learning.py."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np

import learning

task, X, y = learning.arguments()
random = np.random.default_rng(0)
UNIT = {"relu": jax.nn.relu, "tanh": jnp.tanh, "logistic": jax.nn.sigmoid}[task["activation"]]


def drawn(rows, columns):
    return jnp.asarray(random.normal(0, rows**-0.5, (rows, columns)), "f4")


def dense(parameters, x):
    for w, b in parameters["layers"][:-1]:
        x = UNIT(x @ w + b)
    w, b = parameters["layers"][-1]
    return x @ w + b


@jax.custom_jvp
def spike(u):
    return (u > 0).astype("f4")


spike.defjvps(lambda tangent, _, u: tangent / (1 + (jnp.pi * u) ** 2))


def spiking(parameters, x):
    def step(v, current):
        fired = spike(v - 1)
        v = 0.9 * v + current + (fired @ parameters["loop"] if task["recurrent"] else 0) - jax.lax.stop_gradient(fired)
        return v, spike(v - 1)

    (w, b), (w_out, b_out) = parameters["layers"]
    currents = x.astype("f4").swapaxes(0, 1) @ w + b
    return jax.lax.scan(step, jnp.zeros(currents.shape[1:]), currents)[1].mean(0) @ w_out + b_out


def elman(parameters, x):
    def step(state, inflow):
        state = UNIT(inflow + state @ parameters["loop"])
        return state, state

    (w, b), (w_out, b_out) = parameters["layers"]
    inflows = x.swapaxes(0, 1) @ w + b
    return (jax.lax.scan(step, jnp.zeros(inflows.shape[1:]), inflows)[1] @ w_out + b_out).swapaxes(0, 1)


model = {"dense": dense, "spiking": spiking, "elman": elman}[task["kind"]]


def loss(parameters, x, targets):
    outputs = model(parameters, x)
    if task["kind"] == "elman":
        return ((outputs - targets) ** 2).mean()
    return -jax.nn.log_softmax(outputs)[jnp.arange(len(x)), targets].mean()


@jax.jit
def epoch(parameters, X, y, batches):
    def step(state, rows):
        p, m, v, t = state
        gradient = jax.grad(loss)(p, X[rows], y[rows])
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, gradient)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, gradient)
        rate = 1e-3 * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        return (jax.tree.map(lambda p, m, v: p - rate * m / (jnp.sqrt(v) + 1e-8), p, m, v), m, v, t + 1), None

    zeros = jax.tree.map(jnp.zeros_like, parameters)
    return jax.lax.scan(step, (parameters, zeros, zeros, 1.0), batches)[0][0]


sizes, batch = task["sizes"], task["batch"]
parameters = {"layers": [(drawn(rows, columns), jnp.zeros(columns)) for rows, columns in itertools.pairwise(sizes)]}
if task["recurrent"]:
    parameters["loop"] = drawn(sizes[1], sizes[1])
on_device = jnp.asarray(X), jnp.asarray(y)
predict = jax.jit(model if task["kind"] == "elman" else lambda parameters, x: model(parameters, x).argmax(-1))


def train():
    batches = random.permutation(len(X))[: len(X) // batch * batch].reshape(-1, batch)
    jax.block_until_ready(epoch(parameters, *on_device, batches))


# The rows to predict are on the device already, which spares JAX a copy.
work = train if batch else lambda: np.asarray(predict(parameters, on_device[0]))
learning.take_turns({f"JAX {jax.__version__}": work})
