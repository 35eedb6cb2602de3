"""What the tests of several ranks share."""

import h5py
import numpy as np
import pytest
from safetensors.numpy import load_file


def mpirun(ranks, *options):
    """The words that go before a command. A job that hangs is ended."""
    return ["mpirun", "--allow-run-as-root", "--oversubscribe", "--quiet", "--timeout", 200, "-n", ranks, *options]


def write_samples(shape):
    generator = np.random.default_rng(0)
    np.save("x.npy", generator.integers(256, size=shape, dtype=np.uint8))
    np.save("y.npy", np.arange(shape[0]) % 3)
    return ["train", "--x", "x.npy", "--y", "y.npy"]


def assert_same_frames(path, expected_path):
    with h5py.File(path) as file, h5py.File(expected_path) as expected:
        assert list(file) == list(expected)
        assert [name for name in file if file[name][:].tobytes() != expected[name][:].tobytes()] == []


def assert_same_training(run, expected_run):
    """Each is a folder and a summary."""
    weights, expected_weights = (load_file(f"{folder}/model.safetensors") for folder, _ in (run, expected_run))
    for name, expected in expected_weights.items():
        np.testing.assert_allclose(weights[name], expected, rtol=1e-5, atol=1e-5, err_msg=name)

    def scores(summary):
        result = summary["result"]
        of_epochs = [value for epoch in result["epochs"] for key, value in epoch.items() if key != "seconds"]
        return [result["steps"], result.get("test_loss", 0), *result["first_losses"], *of_epochs]

    assert scores(run[1]) == pytest.approx(scores(expected_run[1]), rel=1e-5)
