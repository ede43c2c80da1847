"""The stage that convolves a row of input with a kernel of any shape."""

from .bundle import Bundle, Reals
from .lanes import WIDTH, fma, load, store


class Convolution(Bundle):
    inputs: Reals
    """This step's input for each neuron, which is replaced by the response."""
    kernel: Reals
    """Its samples twice over, so that every rotation of them is contiguous."""
    future: Reals
    """For each neuron, a ring of the response in the coming steps."""


def convolve(convolution: Convolution, step: int) -> None:
    inputs, kernel, future = convolution.inputs, convolution.kernel, convolution.future
    length = kernel.size // 2
    now = step % length
    for neuron in range(inputs.size):
        ring, amount = neuron * length, inputs[neuron]
        if amount != 0:
            for chunk in range(length // WIDTH):
                at = ring + chunk * WIDTH
                store(future, at, fma(load(kernel, length - now + chunk * WIDTH), amount, load(future, at)))
        inputs[neuron], future[ring + now] = future[ring + now], 0
