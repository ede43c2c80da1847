"""Time an epoch of a ReLU network on PyTorch and a GPU, eagerly and as a CUDA graph. Arguments: see learning.py."""

import torch
from torch import nn

import learning

task, X, y = learning.arguments()
(inputs, hidden, classes), batch = task["sizes"], task["batch"]
X, y = torch.from_numpy(X).cuda(), torch.from_numpy(y).cuda()


def new_step(is_graph):
    model = nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, classes)).cuda()
    optimiser = torch.optim.Adam(model.parameters(), fused=True, capturable=is_graph)

    def step(rows):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(X[rows]), y[rows]).backward()
        optimiser.step()

    return step


def as_graph(step):
    fixed, graph, side = torch.arange(batch, device="cuda"), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):  # capture needs a warm-up on another stream
        for _ in range(3):
            step(fixed)
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph):
        step(fixed)

    def replay(rows):
        fixed.copy_(rows)
        graph.replay()

    replay.step = step  # the graph holds only the addresses of the weights
    return replay


def epoch_of(step):
    def epoch():
        for rows in torch.randperm(len(X), device="cuda")[: len(X) // batch * batch].split(batch):
            step(rows)
        torch.cuda.synchronize()

    return epoch


name = f"PyTorch {torch.__version__.split('+')[0]}"
learning.report({name: epoch_of(new_step(False)), f"{name}, graph": epoch_of(as_graph(new_step(True)))})
