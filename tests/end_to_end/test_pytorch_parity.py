import numpy as np
import pytest

torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors.torch")
nn, optim = torch.nn, torch.optim

LAYERS = "flatten, linear 37, gelu, linear 29, tanh, linear 23, relu, linear 19, sigmoid, linear 11"
OPTIMIZERS = [
    ("sgd", optim.SGD, {"lr": 0.1}),
    ("sgd", optim.SGD, {"lr": 0.05, "momentum": 0.9, "weight_decay": 0.01}),
    ("adam", optim.Adam, {}),
    ("adam", optim.Adam, {"lr": 0.003, "weight_decay": 0.01, "eps": 1e-6}),
    ("adamw", optim.AdamW, {}),
    ("rmsprop", optim.RMSprop, {"lr": 0.001}),
    ("rmsprop", optim.RMSprop, {"lr": 0.001, "alpha": 0.9, "eps": 1e-7, "momentum": 0.5, "weight_decay": 0.01}),
]
LOSSES = {"cross-entropy": nn.CrossEntropyLoss(), "bce": nn.BCEWithLogitsLoss(), "mse": nn.MSELoss()}


def make_model():
    layers = [nn.Flatten(), nn.Linear(45, 37), nn.GELU(), nn.Linear(37, 29), nn.Tanh(), nn.Linear(29, 23), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(23, 19), nn.Sigmoid(), nn.Linear(19, 11))


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("name", "optimizer_class", "settings"), OPTIMIZERS)
def test_ten_steps_agree_on_ragged_tiles(spillway, loss, name, optimizer_class, settings):
    torch.manual_seed(0)
    model = make_model()
    safetensors.save_file(model.state_dict(), "first.safetensors")
    x = torch.randn(200, 5, 9)
    y = torch.randint(11, (200,)) if loss == "cross-entropy" else torch.rand(200, 11)
    np.save("x.npy", x.numpy())
    np.save("y.npy", y.numpy())

    options = [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]
    result = spillway.summary(
        *["train", "--x", "x.npy", "--y", "y.npy", "--model", LAYERS, "--init", "first.safetensors", "--loss", loss],
        *[
            "--optimizer",
            name,
            *options,
            "--batch",
            21,
            "--epochs",
            1,
            "--shuffle",
            "none",
            "--tile",
            "256",
            "-o",
            "run",
        ],
    )["result"]

    # In double, since RMSprop magnifies the rounding of a gradient near zero, the reference's too.
    optimizer = optimizer_class(model.double().parameters(), **settings)
    total = 0
    for inputs, targets in zip(x.double().split(21), (y.double() if y.ndim > 1 else y).split(21), strict=True):
        optimizer.zero_grad()
        value = LOSSES[loss](model(inputs), targets)
        value.backward()
        optimizer.step()
        total += value.item() * len(inputs)

    assert result["steps"] == 10
    assert result["epochs"][0]["loss"] == pytest.approx(total / 200, rel=1e-6)
    loaded = make_model()
    loaded.load_state_dict(safetensors.load_file("run/model.safetensors"))
    torch.testing.assert_close(loaded.state_dict(), model.float().state_dict(), rtol=0, atol=5e-6)
    if loss != "mse":
        spillway.summary("predict", "run", "--x", "x.npy", "--logits", "--out", "logits.npy")
        np.testing.assert_allclose(np.load("logits.npy"), loaded(x).detach().numpy(), atol=2e-6)
