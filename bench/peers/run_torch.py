"""Time training or prediction on PyTorch and snnTorch, on one thread and on all. Arguments: see learning.py."""

import functools
import itertools

import snntorch
import torch
from torch import nn

import learning

task, X, y = learning.arguments()
sizes, X, y = task["sizes"], torch.from_numpy(X), torch.from_numpy(y)


def dense():
    unit = {"relu": nn.ReLU, "tanh": nn.Tanh, "logistic": nn.Sigmoid}[task["activation"]]
    return nn.Sequential(*[part for shape in itertools.pairwise(sizes) for part in (nn.Linear(*shape), unit())][:-1])


class Spiking(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.cells, self.out = nn.Linear(*sizes[:2]), snntorch.Leaky(beta=0.9), nn.Linear(*sizes[1:])
        self.loop = nn.Linear(sizes[1], sizes[1], bias=False) if task["recurrent"] else None

    def forward(self, x):
        v = spikes = total = torch.zeros(len(x), sizes[1])
        for current in self.hidden(x.float()).unbind(1):
            spikes, v = self.cells(current if self.loop is None else current + self.loop(spikes), v)
            total = total + spikes
        return self.out(total / x.shape[1])


class Elman(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.out = nn.RNN(*sizes[:2], batch_first=True), nn.Linear(*sizes[1:])

    def forward(self, x):
        return self.out(self.hidden(x)[0])


model = {"dense": dense, "spiking": Spiking, "elman": Elman}[task["kind"]]()
optimiser = torch.optim.Adam(model.parameters(), fused=True)
loss = nn.functional.mse_loss if task["kind"] == "elman" else nn.functional.cross_entropy


def train():
    for rows in torch.randperm(len(X)).split(task["batch"]):
        optimiser.zero_grad()
        loss(model(X[rows]), y[rows]).backward()
        optimiser.step()


@torch.inference_mode()
def predict():
    return (model(X) if task["kind"] == "elman" else model(X).argmax(-1)).numpy()


def on_threads(count):
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)
    (train if task["batch"] else predict)()


name = f"snnTorch {snntorch.__version__}" if task["kind"] == "spiking" else f"PyTorch {torch.__version__.split('+')[0]}"
counts = {1, torch.get_num_threads()}
learning.take_turns({f"{name} x{count}": functools.partial(on_threads, count) for count in counts})
