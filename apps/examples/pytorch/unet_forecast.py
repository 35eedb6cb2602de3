#!/usr/bin/env python3
"""A U-Net learns to forecast a field one day ahead. Without a file, it learns from a simulated jet."""

import argparse
import tempfile

import spillway
import torch
from torch import Tensor, nn


def convolutions(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1),
        nn.BatchNorm2d(outputs),
        nn.GELU(),
        nn.Conv2d(outputs, outputs, 3, padding=1),
        nn.BatchNorm2d(outputs),
        nn.GELU(),
    )


class UNet(nn.Module):
    def __init__(self, channels: int, width: int, levels: int = 3) -> None:
        super().__init__()
        widths = [width << level for level in range(levels + 1)]
        self.down = nn.ModuleList(map(convolutions, [channels, *widths], widths))
        self.up = nn.ModuleList(convolutions(3 * own, own) for own in reversed(widths[:-1]))
        self.last = nn.Conv2d(width, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = [self.down[0](x)]
        for block in self.down[1:]:
            skips.append(block(nn.functional.max_pool2d(skips[-1], 2)))
        y = skips.pop()
        for block in self.up:
            skip = skips.pop()
            y = block(torch.cat([nn.functional.interpolate(y, skip.shape[2:]), skip], 1))
        return self.last(y)


def learn(field: spillway.Array, frames_a_day: int, width: int, epochs: int) -> None:
    scaled = ((field - field.mean()) / field.std()).unlabelled()[:, None]
    model = UNet(1, width)
    optimizer = torch.optim.AdamW(model.parameters(), 2e-3)
    with spillway.Loader(scaled[:-frames_a_day], scaled[frames_a_day:], batch_size=8, ram="64M") as loader:
        for epoch in range(epochs):
            error = persistence = 0.0
            for batch in loader:
                today, tomorrow = (torch.from_numpy(part).float() for part in batch)
                loss = nn.functional.mse_loss(today + model(today), tomorrow)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                error += loss.item() / len(loader)
                persistence += nn.functional.mse_loss(today, tomorrow).item() / len(loader)
            print(f"epoch {epoch + 1}: a training error of {error:.4f}, where persistence gives {persistence:.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("field", nargs="?", help="FILE.nc:NAME, along time, latitude and longitude")
    parser.add_argument("--frames-a-day", type=int, default=4)
    parser.add_argument("--width", type=int, default=16)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--ram", default="64M")
    options = parser.parse_args()
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder, spillway.offload(ram=options.ram) as offload:
        if not options.field:
            spillway.simulate("galewsky", grid=(128, 64), until="16d", every="6h", out=f"{folder}/jet.nc", quiet=True)
        field = spillway.open(options.field or f"{folder}/jet.nc:vorticity")
        learn(field, options.frames_a_day, options.width, options.epochs)
    print(offload.summary())


if __name__ == "__main__":
    main()
