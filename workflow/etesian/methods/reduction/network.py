"""WISRnet's convolutional autoencoder, for any grid size.

Layers at full resolution have few channels, which leaves most of a SIMD register idle. They run at half
resolution instead, on four times the channels: the same arithmetic, with rearranged weights.
"""

from functools import cache
from itertools import pairwise, product

import torch
from torch import Tensor, nn
from torch.nn import functional

SHRINK = 8
ENCODER, DECODER, DENSE = (1, 4, 8, 16, 32, 256, 32, 1), (16, 32, 16, 8, 4, 1), 1024


@cache
def _taps(device: torch.device) -> Tensor:
    """Which of a fine kernel's taps joins each phase of a coarse cell to each phase of each coarse neighbour."""
    taps = torch.zeros(2, 2, 3, 3)
    for output, source, neighbour in product(range(2), range(2), range(3)):
        if 0 <= (tap := 2 * (neighbour - 1) + source - output + 1) < 3:
            taps[output, source, neighbour, tap] = 1
    return taps.to(device)


def _folded(layer: nn.Conv2d, values: Tensor, upsampled: bool = False) -> Tensor:
    """The layer on an image whose 2 × 2 cells lie in channels, phase by phase; or on one that is to be doubled."""
    assert layer.bias is not None
    with torch.autocast(values.device.type, enabled=False):
        weight = torch.einsum("oiyx,acuy,bdvx->abocdiuv", layer.weight, *[_taps(values.device)] * 2)
        weight = (weight.sum((3, 4)) if upsampled else weight.flatten(3, 5)).flatten(0, 2)
    return functional.conv2d(
        values, weight.contiguous(memory_format=torch.channels_last), layer.bias.repeat(4), padding=1
    )


def _unfold(values: Tensor) -> Tensor:
    count, channels, rows, columns = values.shape
    cells = values.permute(0, 2, 3, 1).reshape(count, rows, columns, 2, 2, channels // 4)
    return cells.transpose(2, 3).reshape(count, 2 * rows, 2 * columns, -1).permute(0, 3, 1, 2)


def _fold(images: Tensor) -> Tensor:
    phases = [images[:, row::2, column::2] for row, column in product(range(2), range(2))]
    return torch.stack(phases, dim=-1).permute(0, 3, 1, 2)


def _pool_phases(values: Tensor) -> Tensor:
    """Pools a folded image. Its phases are read as four neighbours in a row, which needs no copy."""
    count, channels, rows, columns = values.shape
    in_a_row = values.permute(0, 2, 3, 1).reshape(count, rows, 4 * columns, channels // 4).permute(0, 3, 1, 2)
    return functional.max_pool2d(in_a_row, (1, 4)).relu_()


def _pool(values: Tensor) -> Tensor:
    return functional.max_pool2d(values, 2).relu_()


class Autoencoder(nn.Module):
    """Images are count × rows × columns. The code has no ReLU, since a single channel behind one can die."""

    shrink = SHRINK
    """Grid points along each side of one cell of the code."""

    def __init__(self, shape: tuple[int, int]) -> None:
        super().__init__()
        self.shape, self.code_shape = shape, tuple(-(-side // SHRINK) for side in shape)
        cells = self.code_shape[0] * self.code_shape[1]
        self.down = [nn.Conv2d(*pair, 3, padding=1) for pair in pairwise(ENCODER)]
        self.dense = [nn.Linear(cells, DENSE), nn.Linear(DENSE, DECODER[0] * cells)]
        self.up = [nn.Conv2d(*pair, 3, padding=1) for pair in pairwise(DECODER)]
        self.layers = nn.ModuleList([*self.down, *self.dense, *self.up])
        for parameter in self.parameters():
            nn.init.xavier_uniform_(parameter, gain=2**0.5) if parameter.ndim > 1 else nn.init.zeros_(parameter)
        self.to(memory_format=torch.channels_last)

    def encode(self, images: Tensor) -> Tensor:
        if any(padding := [0, -self.shape[1] % SHRINK, 0, -self.shape[0] % SHRINK]):
            images = functional.pad(images, padding, mode="replicate")
        values = _pool_phases(_folded(self.down[0], _fold(images)))
        for layer in self.down[1:3]:
            values = _pool(layer(values))
        for layer in self.down[3:-1]:
            values = layer(values).relu_()
        return self.down[-1](values).flatten(1)

    def decode(self, codes: Tensor) -> Tensor:
        values = self.dense[1](self.dense[0](codes).relu_()).relu_()
        values = self.up[0](values.unflatten(1, (*self.code_shape, -1)).permute(0, 3, 1, 2)).relu_()
        for layer in self.up[1:3]:
            values = _unfold(_folded(layer, values, upsampled=True).relu_())
        values = _folded(self.up[4], _folded(self.up[3], values, upsampled=True).relu_())
        return functional.pixel_shuffle(values.contiguous(), 2)[:, 0, : self.shape[0], : self.shape[1]]

    def forward(self, images: Tensor) -> Tensor:
        return self.decode(self.encode(images))
