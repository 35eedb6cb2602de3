"""Data larger than the budget, in each format as its own library writes it."""

import gzip
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
import safetensors.numpy

JOB = ["train", "--device", "cpu", "--y", "y.npy", "--model", "mlp:16", "--epochs", 2, "--force"]


@pytest.fixture
def images(spillway):
    generator = np.random.default_rng(0)
    np.save("y.npy", generator.integers(4, size=60000))
    x = generator.integers(256, size=(60000, 14, 20), dtype=np.uint8)
    np.save("x.npy", x)
    return x


def write_hdf5(x, **layout):
    with h5py.File("data", "w") as file:
        file.create_dataset("x", data=x, **layout)


def write_with(save):
    def write(x):
        with open("data", "wb") as file:
            save(file, x)

    return write


WRITERS = {
    "hdf5": write_hdf5,
    "hdf5, small gzip chunks": lambda x: write_hdf5(x, chunks=(8, 14, 20), compression="gzip", fletcher32=True),
    "hdf5, automatic gzip chunks": lambda x: write_hdf5(x, compression="gzip", shuffle=True),
    "fortran npy": write_with(lambda file, x: np.save(file, np.asfortranarray(x))),
    "npz": write_with(np.savez),
    "deflated npz": write_with(np.savez_compressed),
    "gzip idx": lambda x: Path("data").write_bytes(gzip.compress(struct.pack(">4I", 0x803, *x.shape) + x.tobytes(), 1)),
    "safetensors": lambda x: safetensors.numpy.save_file({"x": x}, "data"),
}


@pytest.mark.parametrize("form", WRITERS)
def test_a_streamed_file_gives_the_bits_of_a_resident_one(spillway, images, form):
    WRITERS[form](images)
    spillway.summary(*JOB, "--x", "x.npy", "--out", "resident")
    memory = spillway.summary(*JOB, "--x", "data", "--ram", "4MiB", "--out", "streamed")["memory"]
    assert Path("streamed/model.safetensors").read_bytes() == Path("resident/model.safetensors").read_bytes()
    assert memory["ram_peak"] <= 4 << 20
    assert memory["disk_read"] >= 2 * images.nbytes


@pytest.mark.parametrize("stack", [8 << 20, 32 << 20])
def test_a_model_larger_than_the_address_space_allowed_trains(spillway, images, stack):
    """Weights and Adam's state are 400 MB. The default budget has to follow the limit, and leave room for threads."""
    sizes = range(64 << 20, 1 << 30, 8 << 20)
    to_start = next(size for size in sizes if spillway.run("--version", wrapper=["prlimit", f"--as={size}"]).stdout)
    limit = to_start + (160 << 20)  # Builds differ in the size of their libraries.
    job = [*JOB, "--x", "x.npy", "--model", "mlp:4000,4000,4000", "--steps", 2, "--batch", 8, "--threads", 2]
    memory = spillway.summary(*job, wrapper=["prlimit", f"--as={limit}", f"--stack={stack}"])["memory"]
    assert memory["ram_budget"] < limit
    assert memory["disk_written"] > 0


def test_mnist_is_learnt_in_a_third_of_its_size(spillway, shared):
    files = {
        "x": "train-images-idx3",
        "y": "train-labels-idx1",
        "test-x": "t10k-images-idx3",
        "test-y": "t10k-labels-idx1",
    }
    data = [f"--{option}={shared}/data/mnist/{name}-ubyte.gz" for option, name in files.items()]
    summary = spillway.summary("train", *data, "--model", "mlp:128,64", "--batch", 64, "--epochs", 5, "--ram", "16MiB")
    assert summary["result"]["test_accuracy"] >= 0.97
