"""The autoencoder as one would write it down in torch, as a baseline and as a check."""

import torch
from torch import nn


class Reshape(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.shape = shape

    def forward(self, values):
        return values.unflatten(1, (*self.shape, -1)).permute(0, 3, 1, 2).contiguous()


def plain_network(ours):
    """With the same weights as `ours`."""
    rows, columns = ours.code_shape

    def conv(inputs, outputs, *after):
        return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), *after]

    network = nn.Sequential(
        nn.Unflatten(1, (1, -1)),
        *conv(1, 4, nn.MaxPool2d(2)), *conv(4, 8, nn.MaxPool2d(2)), *conv(8, 16, nn.MaxPool2d(2)),
        *conv(16, 32), *conv(32, 256), *conv(256, 32), nn.Conv2d(32, 1, 3, padding=1), nn.Flatten(),
        nn.Linear(rows * columns, 1024), nn.ReLU(), nn.Linear(1024, 16 * rows * columns), nn.ReLU(),
        Reshape((rows, columns)),
        *conv(16, 32, nn.Upsample(scale_factor=2)), *conv(32, 16, nn.Upsample(scale_factor=2)),
        *conv(16, 8, nn.Upsample(scale_factor=2)), *conv(8, 4), nn.Conv2d(4, 1, 3, padding=1), nn.Flatten(1, 2),
    )  # fmt: skip
    with torch.no_grad():
        for theirs, own in zip(network.parameters(), ours.parameters(), strict=True):
            theirs.copy_(own)
    return network


def plain_step(network, optimizer, images):
    optimizer.zero_grad()
    loss = nn.functional.mse_loss(network(images), images).sqrt()
    loss.backward()
    optimizer.step()
    return float(loss.detach())
