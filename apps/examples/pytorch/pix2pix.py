#!/usr/bin/env python3
"""pix2pix (Isola and others, 2017) learns to fill in the outlines of discs, with two optimizers."""

import argparse

import spillway
import torch
from torch import Tensor, nn


def halving(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 4, 2, 1), nn.InstanceNorm2d(outputs), nn.LeakyReLU(0.2))


def doubling(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.ConvTranspose2d(inputs, outputs, 4, 2, 1), nn.BatchNorm2d(outputs), nn.Dropout(0.1), nn.ReLU()
    )


class Generator(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [width << level for level in range(4)]
        self.down = nn.ModuleList(map(halving, [1, *widths], widths))
        self.up = nn.ModuleList(map(doubling, [8 * width, 8 * width, 4 * width], widths[-2::-1]))
        self.last = nn.ConvTranspose2d(2 * width, 1, 4, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for block in self.down:
            skips.append(x := block(x))
        skips.pop()
        for block in self.up:
            x = torch.cat([block(x), skips.pop()], 1)
        return self.last(x).tanh()


class Pix2Pix(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.generator = Generator(width)
        self.discriminator = nn.Sequential(
            halving(2, width),
            halving(width, 2 * width),
            halving(2 * width, 4 * width),
            nn.Conv2d(4 * width, 1, 3, 1, 1),
        )
        self.optimizers = [torch.optim.Adam(part.parameters(), 1e-3, (0.5, 0.999)) for part in self.children()]

    def judge(self, source: Tensor, picture: Tensor, is_real: bool) -> Tensor:
        patches = self.discriminator(torch.cat([source, picture], 1))
        return nn.functional.binary_cross_entropy_with_logits(patches, torch.full_like(patches, is_real))

    def step(self, source: Tensor, target: Tensor) -> Tensor:
        """Returns the generator's mean absolute error."""
        of_generator, of_discriminator = self.optimizers
        made = self.generator(source)
        of_discriminator.zero_grad()
        ((self.judge(source, target, True) + self.judge(source, made.detach(), False)) / 2).backward()
        of_discriminator.step()
        of_generator.zero_grad()
        error = nn.functional.l1_loss(made, target)
        (self.judge(source, made, True) + 100 * error).backward()
        of_generator.step()
        return error.detach()


def discs(count: int, size: int) -> tuple[Tensor, Tensor]:
    """Outlines, and the same filled in."""
    x, y, radius = 0.2 + 0.6 * torch.rand(3, count, 1, 1, 1)
    places = torch.linspace(0, 1, size)
    outside = torch.hypot(places - x, places[:, None] - y) - radius / 3
    return (outside.abs() < 1 / size) * 2.0 - 1, (outside < 0) * 2.0 - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--ram", default="64M")
    options = parser.parse_args()
    offload = spillway.offload(ram=options.ram)
    torch.manual_seed(0)
    model = Pix2Pix(options.width)
    for step in range(options.steps):
        print(f"step {step + 1}: an error of {model.step(*discs(8, 64)):.4f}")
    print(offload.summary())


if __name__ == "__main__":
    main()
