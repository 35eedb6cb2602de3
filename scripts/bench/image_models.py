#!/usr/bin/env python3
"""Compares the named image models with torchvision's, and trains a small convolutional network on MNIST."""

import copy
import csv
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import MIB, Mnist, Spillway, Targets, make_parser, model_folder, with_range
from PIL import Image, ImageOps
from safetensors.torch import load_file, save_file
from torchvision import datasets, models, transforms

CONVNET = "conv 16 3 pad=1, batchnorm, relu, maxpool 2, conv 32 3 pad=1, batchnorm, relu, maxpool 2, "
CONVNET += "flatten, dropout 0.25, linear 128, relu, linear 10"
# At a larger rate these networks amplify rounding so fast that PyTorch soon disagrees with itself.
BATCH, STEPS, RATE = 8, 4, 1e-5


def write_photographs(mnist: Mnist, folder: Path) -> tuple[torch.Tensor, torch.Tensor]:
    """Grainy coloured digits as JPEG files of many sizes. Returns them as torchvision reads them."""
    images, _ = mnist.load()
    for number in range(BATCH * STEPS):
        image = ImageOps.colorize(Image.fromarray(images[number]), (5 * number, 90, 40), (250, 6 * number, 200))
        (folder / str(number % 10)).mkdir(parents=True, exist_ok=True)
        grain = np.random.default_rng(number).integers(
            256, size=(400 - 6 * number, 250 + 11 * number, 3), dtype=np.uint8
        )
        image = Image.blend(image.resize((grain.shape[1], grain.shape[0])), Image.fromarray(grain), 0.3)
        image.save(folder / str(number % 10) / f"{number}.jpg")
    scaling = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    steps = transforms.Compose([transforms.Resize(224), transforms.CenterCrop(224), transforms.ToTensor(), scaling])
    x, y = zip(*datasets.ImageFolder(folder, steps), strict=True)
    return torch.stack(x), torch.tensor(y)


def losses_in_pytorch(model: Any, x: torch.Tensor, y: torch.Tensor) -> list[float]:
    optimizer = torch.optim.SGD(model.parameters(), RATE, momentum=0.9)
    losses = []
    for inputs, labels in zip(x.split(BATCH), y.split(BATCH), strict=True):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def change_of(model: Any, tensors: dict[str, torch.Tensor], start: dict[str, torch.Tensor]) -> torch.Tensor:
    return torch.cat([(tensors[name] - start[name]).flatten() for name, _ in model.named_parameters()])


def compare_named_models(spillway: Spillway, mnist: Mnist, folder: Path, targets: Targets) -> None:
    x, y = write_photographs(mnist, folder / "photos")
    published = model_folder("timm/resnet18.a1_in1k")
    resnet = models.resnet18()
    resnet.load_state_dict(load_file(published / "model.safetensors"))
    with torch.no_grad():
        logits = resnet.eval()(x)
    spillway.predict(published, "--x", folder / "photos", "--logits", "--out", folder / "logits.npy")
    error = np.abs(np.load(folder / "logits.npy") - logits.numpy()).max()
    targets.report(f"timm's resnet18: logits differ by {error:.1e}", "1e-4", error <= 1e-4)
    spillway.predict(published, "--x", folder / "photos", "--out", folder / "labels.csv")
    labels = [int(row["label"]) for row in csv.DictReader((folder / "labels.csv").read_text().splitlines())]
    targets.report("its labels", "the same", labels == logits.argmax(1).tolist())

    torch.manual_seed(0)
    trained = {"resnet18": resnet, "mobilenet_v2": models.mobilenet_v2(dropout=0), "vgg16": models.vgg16(dropout=0)}
    for name, model in trained.items():
        save_file(model.state_dict(), folder / "first.safetensors")
        job = ["--x", folder / "photos", "--model", name, "--init", folder / "first.safetensors", "--classes", 1000]
        job += ["--optimizer", "sgd", "--momentum", 0.9, "--lr", RATE, "--batch", BATCH, "--steps", STEPS]
        job += ["--dropout", 0, "--shuffle", "none", "--ram", "256MiB", "--out", folder / name]
        ours = spillway.train(*job).result["first_losses"]
        # PyTorch against itself in another memory layout shows how much rounding alone changes.
        twin = copy.deepcopy(model).to(memory_format=torch.channels_last)
        theirs, twins = (np.array(losses_in_pytorch(peer.train(), x, y)) for peer in (model, twin))
        error, noise = (np.abs(theirs - other).max() for other in (ours, twins))
        targets.report(f"{name}: losses differ by {error:.1e}, PyTorch's own by {noise:.1e}", "1e-3", error <= 1e-3)
        start, saved = (load_file(folder / file) for file in ("first.safetensors", f"{name}/model.safetensors"))
        change, *others = (
            change_of(model, tensors, start) for tensors in (model.state_dict(), saved, twin.state_dict())
        )
        error, noise = ((other - change).norm() / change.norm() for other in others)
        print(f"{name}: the weights' change differs by {error:.2%}, PyTorch's own by {noise:.2%}")


def write_pngs(mnist: Mnist, part: str, folder: Path) -> Path:
    for number, (image, label) in enumerate(zip(*mnist.load(part), strict=True)):
        (folder / part / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / part / str(label) / f"{number}.png")
    return folder / part


def train_convnet(spillway: Spillway, mnist: Mnist, folder: Path, targets: Targets) -> None:
    pngs = ["--x", write_pngs(mnist, "train", folder), "--test-x", write_pngs(mnist, "t10k", folder), "--ram", "32MiB"]
    job = ["--model", CONVNET, "--epochs", 5, "--batch", 64, "--lr", 2e-3, "--schedule", "cosine"]
    for name, data in [("IDX files", mnist.training_options() + mnist.test_options()), ("PNG files", pngs)]:
        runs = [spillway.train(*data, *job, "--seed", seed) for seed in range(3)]
        percents = [100 * run.result["test_accuracy"] for run in runs]
        cost = f"{with_range([run.seconds for run in runs], '.0f')} s, {runs[0].peak_rss // MIB} MiB RSS"
        targets.report(
            f"MNIST, {name}: {with_range(percents, '.2f')} % in {cost}", "99", statistics.median(percents) >= 99
        )


def main() -> int:
    cases = {"named": compare_named_models, "mnist": train_convnet}
    parser = make_parser(__doc__)
    parser.add_argument("--case", choices=cases, action="append", help="default: all")
    arguments = parser.parse_args()
    targets = Targets()
    for name in arguments.case or cases:
        with tempfile.TemporaryDirectory() as folder:
            cases[name](Spillway(arguments.spillway), arguments.mnist, Path(folder), targets)
    return targets.status


if __name__ == "__main__":
    sys.exit(main())
