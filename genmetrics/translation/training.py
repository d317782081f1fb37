"""One epoch of the training protocol: Adam, the inverse square-root schedule, label smoothing and dropout."""

import ctypes
import platform
from collections.abc import Iterable

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from genmetrics.translation.backprop import backpropagate
from genmetrics.translation.model import Dropout, Transformer
from genmetrics.translation.tokens import Batch


def tune_process() -> None:
    """Set up a process that only trains: one thread, and a heap that keeps the memory it frees.

    By default glibc hands each large tensor back to the kernel, and faulting the pages in again is slow.
    """
    torch.set_num_threads(1)
    threadpool_limits(1)
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
        ctypes.CDLL(None).mallopt(mmap_threshold, 1 << 25)


def learning_rate(step: int, width: int, warmup: int, factor: float) -> float:
    """Eq. 31 of Yang et al. times the factor. Steps count from 1."""
    return factor * width**-0.5 * min(step**-0.5, step * warmup**-1.5)


def adam(model: nn.Module) -> torch.optim.Adam:
    """Moves all parameters into one vector, and their gradients into another, so that a step is one kernel."""
    parameters = list(model.parameters())
    sizes = [-(-parameter.numel() // 16) * 16 for parameter in parameters]  # each starts on a cache line
    flat = parameters[0].new_zeros(sum(sizes))
    flat.grad = torch.zeros_like(flat)
    for parameter, value, gradient in zip(parameters, flat.split(sizes), flat.grad.split(sizes), strict=True):
        parameter.data = value[: parameter.numel()].view_as(parameter).copy_(parameter.data)
        parameter.grad = gradient[: parameter.numel()].view_as(parameter)
    return torch.optim.Adam([flat], betas=(0.9, 0.98), eps=1e-9, fused=True)


def dropout_masks(rate: float, rng: np.random.Generator, device: str = "cpu") -> Dropout | None:
    """On a CPU, masks come from 16 raw random bits each, many times faster than torch's Bernoulli sampler."""
    if rate == 0:
        return None
    threshold = int(rate * 2**16 + 0.5)
    scale = np.float32(2**16 / (2**16 - threshold))

    def on_cpu(x: Tensor) -> Tensor:
        bits = rng.bit_generator.random_raw(x.numel() // 4 + 1).view(np.uint16)[: x.numel()]
        return torch.from_numpy(np.multiply(bits >= threshold, scale, dtype=np.float32)).view(x.shape)

    if device == "cpu":
        return on_cpu
    generator = torch.Generator(device).manual_seed(int(rng.integers(2**62)))
    return lambda x: torch.empty_like(x).bernoulli_(1 - rate, generator=generator).div_(1 - rate)


def autograd_step(
    model: Transformer, batch: Batch, dropout: Dropout | None, smoothing: float, precision: str
) -> Tensor:
    """As `backpropagate`, on any device and in either precision."""
    inputs, labels = batch
    with torch.autocast(labels.device.type, dtype=torch.bfloat16, enabled=precision == "bfloat16"):
        log_p = model(inputs, dropout).log_softmax(1, dtype=torch.float32)
    loss = nn.functional.nll_loss(log_p, labels, reduction="sum")
    model.zero_grad(set_to_none=False)
    ((1 - smoothing) * loss / len(labels) - smoothing * log_p.mean()).backward()
    return loss.detach()


def train_epoch(
    model: Transformer,
    optimizer: torch.optim.Optimizer,
    batches: Iterable[Batch],
    rates: Iterable[float],
    dropout: Dropout | None,
    smoothing: float,
    precision: str = "float32",
) -> tuple[int, int, float]:
    """Take a step on each batch. Returns the steps, the target tokens and their mean unsmoothed loss."""
    by_hand = model.output.weight.is_cpu and precision == "float32"
    losses, tokens = [], 0
    for batch, rate in zip(batches, rates, strict=False):
        if by_hand:
            losses.append(backpropagate(model, batch, dropout, smoothing))
        else:
            losses.append(autograd_step(model, batch, dropout, smoothing, precision))
        optimizer.param_groups[0]["lr"] = rate
        optimizer.step()
        tokens += len(batch[1])
    return len(losses), tokens, float(torch.stack(losses).double().sum()) / tokens
