"""Training the autoencoder: in epochs that can be saved and taken up, with the same result on any core count."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from etesian.methods.numerics.parallel import ordered_map, slices
from etesian.methods.reduction.network import Autoencoder

Images = Callable[[np.ndarray], np.ndarray]
"""Gives the images with these numbers, scaled, with NaN where a value is missing."""
SHARD = 32
"""On a CPU each thread takes whole shards of a batch, whose gradients are added in a fixed order."""
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def _has_bfloat16() -> bool:
    return torch.cuda.is_bf16_supported() if DEVICE.type == "cuda" else torch.cpu._is_avx512_bf16_supported()


def _shards(numbers: np.ndarray) -> list[np.ndarray]:
    torch.set_num_threads(1)
    return [numbers[part] for part in slices(len(numbers), SHARD if DEVICE.type == "cpu" else 1024)]


def _tensors(images: np.ndarray) -> tuple[Tensor, Tensor | None]:
    """The images with zero for what is missing, and if anything is, where it is not."""
    torch.set_num_threads(1)  # holds for each thread on its own
    values = torch.from_numpy(images).to(DEVICE).float()
    return (values.nan_to_num(), ~values.isnan()) if values.sum().isnan() else (values, None)


def _squared_error(network: Autoencoder, images: np.ndarray, reduced: bool = False) -> tuple[Tensor, int]:
    values, seen = _tensors(images)
    with torch.autocast(DEVICE.type, torch.bfloat16, enabled=reduced):
        rebuilt = network(values)
    error = rebuilt.float() - values
    return (error.square().sum(), error.numel()) if seen is None else ((error * seen).square().sum(), int(seen.sum()))


def restored(shape: tuple[int, int], weights: np.ndarray) -> Autoencoder:
    network = Autoencoder(shape)
    _fill(list(network.parameters()), weights)
    return network.to(DEVICE)


def _flat(tensors: list[Tensor]) -> np.ndarray:
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors]).cpu().numpy()


def _fill(tensors: list[Tensor], flat: np.ndarray) -> None:
    for tensor, part in zip(tensors, torch.tensor(flat).split([each.numel() for each in tensors]), strict=True):
        tensor.data.copy_(part.view(tensor.shape))


def apply(layers: Callable[[Tensor], Tensor], images: Images, numbers: np.ndarray) -> np.ndarray:
    """The network, or its `encode`, in full precision."""

    @torch.no_grad()
    def part(batch: np.ndarray) -> np.ndarray:
        return layers(_tensors(images(batch))[0]).cpu().numpy()

    return np.concatenate(list(ordered_map(part, _shards(numbers))))


def rms_error(network: Autoencoder, images: Images, numbers: np.ndarray, reduced: bool = False) -> float:
    @torch.no_grad()
    def part(batch: np.ndarray) -> tuple[float, int]:
        squares, count = _squared_error(network, images(batch), reduced)
        return float(squares), count

    squares, count = np.sum(list(ordered_map(part, _shards(numbers))), axis=0)
    return float(np.sqrt(squares / count))


class Training:
    def __init__(self, shape: tuple[int, int], learning_rate: float, batch_size: int, seed: int) -> None:
        torch.manual_seed(seed)
        torch.backends.cudnn.deterministic = True
        self.network, self.batch_size, self.seed = Autoencoder(shape).to(DEVICE), batch_size, seed
        self.parameters = list(self.network.parameters())
        self.optimizer = torch.optim.Adam(self.parameters, learning_rate, fused=True)
        for parameter in self.parameters:
            moments = {key: torch.zeros_like(parameter) for key in ("exp_avg", "exp_avg_sq")}
            self.optimizer.state[parameter] = {"step": torch.zeros((), device=DEVICE), **moments}
        self.best, self.history, self.reduced = _flat([*self.parameters]), np.empty((0, 2)), _has_bfloat16()

    def _changing(self) -> list[Tensor]:
        return [
            *self.parameters,
            *(state for parameter in self.parameters for state in self.optimizer.state[parameter].values()),
        ]

    def state(self) -> dict[str, np.ndarray]:
        return {"tensors": _flat(self._changing()), "best": self.best, "history": self.history}

    def resume(self, state: dict[str, np.ndarray]) -> None:
        _fill(self._changing(), state["tensors"])
        self.best, self.history = state["best"], state["history"]

    def _gradient(self, images: Images, numbers: np.ndarray) -> tuple[float, int, tuple[Tensor, ...]]:
        squares, count = _squared_error(self.network, images(numbers), self.reduced)
        return float(squares.detach()), count, torch.autograd.grad(squares, self.parameters)

    def step(self, images: Images, numbers: np.ndarray) -> float:
        """One step of Adam on the batch's RMS error, which it returns."""
        squares, counts, gradients = zip(*ordered_map(partial(self._gradient, images), _shards(numbers)), strict=True)
        error = float(np.sqrt(sum(squares) / sum(counts)))
        for more in gradients[1:]:
            torch._foreach_add_(gradients[0], more)
        torch._foreach_mul_(gradients[0], 0.5 / max(error, 1e-12) / sum(counts))
        for parameter, gradient in zip(self.parameters, gradients[0], strict=True):
            same = gradient.stride() == parameter.stride()
            parameter.grad = gradient if same else torch.empty_like(parameter).copy_(gradient)
        self.optimizer.step()
        return error

    def epochs(
        self, images: Images, train: np.ndarray, validation: np.ndarray, most: int, patience: int
    ) -> Iterator[int]:
        """Trains until the validation error has not fallen for `patience` epochs; yields after each."""
        while (done := len(self.history)) < most and not (done and done - 1 - self.history[:, 1].argmin() >= patience):
            order = np.random.default_rng([self.seed, done]).permutation(train)
            errors = [self.step(images, order[batch]) for batch in slices(len(order), self.batch_size)]
            error = rms_error(self.network, images, validation, self.reduced)
            if error < self.history[:, 1].min(initial=np.inf):
                self.best = _flat([*self.parameters])
            self.history = np.vstack([self.history, [np.sqrt(np.mean(np.square(errors))), error]])
            yield done + 1
