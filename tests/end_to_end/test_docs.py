"""Runs every code sample of the README and the docs as it stands, on small files with the names that it uses."""

import gzip
import json
import os
import re
import shutil
import struct
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from conftest import ROOT, Spillway, build_project, need_mpi, output_of
from PIL import Image

SAMPLES = [
    pytest.param(found[1], found[2], id=f"{page.name}:{text.count(chr(10), 0, found.start()) + 1}")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for text in [page.read_text()]
    for found in re.finditer(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    if found[1] != "text"
]
# It runs a script at once, and each task of an array in turn.
SBATCH = """#!/bin/bash -e
[[ $1 == --array=0-* ]] || exec bash "$@"
for task in $(seq 0 "${1#*0-}"); do SLURM_ARRAY_TASK_ID=$task bash "${@:2}"; done
"""
SRUN = """#!/bin/bash -e
while [[ $1 == --* ]]; do shift; done
exec mpirun -n 2 "$@"
"""
OPEN_MPI = {
    f"OMPI_{name}": "1" for name in ("ALLOW_RUN_AS_ROOT", "ALLOW_RUN_AS_ROOT_CONFIRM", "MCA_rmaps_base_oversubscribe")
}


def write_arrays(random):
    images, labels = random.integers(256, size=(200, 28, 28), dtype="u1"), np.arange(200, dtype="u1") % 10
    for name in ("big.h5", "new.h5", "data.h5"):
        with h5py.File(name, "w") as file:
            file.update({"images": images, "labels": labels, "x": images, "y": labels, "t2m": random.random((9, 4, 5))})
    np.savez("mnist.npz", x_train=images, y_train=labels, x_test=images, y_test=labels)
    for part in ("train", "t10k"):
        for name, values in {"images-idx3": images, "labels-idx1": labels}.items():
            header = struct.pack(f">3B B{values.ndim}I", 0, 0, 8, values.ndim, *values.shape)
            Path(f"{part}-{name}-ubyte.gz").write_bytes(gzip.compress(header + values.tobytes()))
    np.save("a.npy", random.random((6, 5)))
    with h5py.File("b.h5", "w") as file:
        file["b"] = random.random((7, 5))
    rows = "".join(f"{row},{row % 7}.5,{'AG'[row % 2]}\n" for row in range(40))
    for name in ("table.csv", "penguins.csv", "new.csv"):
        Path(name).write_text("price,length,species\n" + rows)


def write_weather():
    axes = {"time": np.array(["2020-01-01"], "M8[ns]"), "level": [500.0], "lat": np.linspace(90, -90, 19)}
    axes["lon"] = np.arange(0.0, 360, 10)
    calm = xr.DataArray(np.zeros((1, 1, 19, 36)), axes, list(axes))
    fields = {"z": (calm + 55000).assign_attrs(units="m**2 s**-2"), "t2m": calm + 280}
    analysis = xr.Dataset(fields | {name: calm.assign_attrs(units="m s**-1") for name in "uv"})
    analysis["t2m"] = analysis.t2m.isel(level=0, drop=True)
    os.mkdir("era5")
    analysis.to_netcdf("era5.nc")
    for day in range(2):
        analysis.assign_coords(time=analysis.time + np.timedelta64(day, "D")).to_netcdf(f"era5/{day}.nc")
    shutil.copytree("era5", "archive")
    os.mkdir("heights")
    for year in (1976, 1977):
        heights = analysis.z.assign_coords(time=np.array([f"{year}-02-01"], "M8[ns]")) / 9.81 + year
        heights.assign_attrs(units="m").rename("HGT").to_netcdf(f"heights/{year}.nc")


def write_models(random):
    for folder in ("photos/train/a", "photos/train/b", "photos/val/a", "photos/val/b", "new-photos"):
        os.makedirs(folder)
        Image.fromarray(random.integers(256, size=(40, 50, 3), dtype="u1")).save(folder + "/1.jpg")
    output_of(Spillway.binary, "train", "--x", "photos/val", "--model", "resnet18", "--epochs", 0, "--out", "drawn")
    shutil.move("drawn/model.safetensors", "resnet18.safetensors")
    os.mkdir("gpt2")
    sizes = {"vocab_size": 32, "n_embd": 8, "n_layer": 1, "n_head": 2, "n_positions": 512}
    Path("gpt2/config.json").write_text(
        json.dumps({"model_type": "gpt2", "eos_token_id": 0, "bos_token_id": 0} | sizes)
    )
    Path("gpt2/vocab.json").write_text(json.dumps({word: id for id, word in enumerate(["<|endoftext|>", *"abĠ"])}))
    Path("gpt2/merges.txt").write_text("#version: 0.2\n")
    np.save("book.npy", random.integers(32, size=2100))
    np.savez("chat-tokens.npz", input_ids=random.integers(32, size=(8, 16)))
    output_of(
        Spillway.binary, "train", "--tokens", "book.npy", "--model", "gpt2", "--epochs", 0, "--out", "drawn", "--force"
    )
    # The hub's cache has that tiny model under the name of the chat model.
    cached = Path("hub/models--HuggingFaceTB--SmolLM2-135M-Instruct")
    snapshot = shutil.copytree(
        "drawn", cached / "snapshots" / ("0" * 40), ignore=shutil.ignore_patterns("model.json", "*.spillway")
    )
    (snapshot / "chat_template.jinja").write_text("{% for m in messages %}{{ m.content }}<|endoftext|>{% endfor %}")
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(snapshot.name)
    Path("chats.jsonl").write_text(
        json.dumps({"messages": [{"role": role, "content": "ab ba"} for role in ("user", "assistant")]})
    )


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        random = np.random.default_rng(0)
        write_arrays(random)
        write_weather()
        write_models(random)
        shutil.copytree(ROOT / "apps/examples/batch", ".", dirs_exist_ok=True)
        shutil.copy("viscosity.toml", "jobs.toml")
        os.mkdir("bin")
        for name, script in {"bin/sbatch": SBATCH, "bin/srun": SRUN}.items():
            Path(name).write_text(script)
            os.chmod(name, 0o755)
    return folder


def run_shell(code, prefix):
    if code.startswith("scripts/"):  # They would start the tests again, so CI runs them itself.
        ci_lines = (ROOT / ".ci/run").read_text().splitlines()
        assert [line for line in code.splitlines() if line.split("#")[0].strip() not in ci_lines] == []
        return
    if "spillway-tokenize" in code:
        pytest.importorskip("transformers")
    if "mpirun" in code or "srun" in code:
        need_mpi()
    path = [prefix / "bin", Path.cwd() / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    path.append(Path(sys.base_prefix, "bin"))
    settings = {"PATH": ":".join(map(str, path)), "HF_HUB_CACHE": "hub", "HF_HUB_OFFLINE": "1"}
    output_of("bash", "-euo", "pipefail", "-c", code, env=os.environ | OPEN_MPI | settings)


def run_python(code, prefix):
    if "torch" in code or "offload" in code:
        pytest.importorskip("torch")
    output_of(sys.executable, "-c", code)


def run_cpp(code, prefix):
    """In the project that the docs show."""
    (project,) = (sample.values[1] for sample in SAMPLES if sample.values[0] == "cmake")
    Path("CMakeLists.txt").write_text(project)
    Path("main.cpp").write_text(code)
    assert output_of(build_project(".", Path.cwd() / "made", prefix) / "main")


def run_toml(code, prefix):
    Path("sample.toml").write_text(code)
    output_of(prefix / "bin/spillway", "run", "sample.toml")


def compare_summary(code, prefix):
    shown = json.loads(code)
    words = [shown["command"], "--x", "big.h5:x", "--y", "big.h5:y", "--model", "mlp:4", "--json"]
    real = json.loads(output_of(prefix / "bin/spillway", *words))
    assert shown.keys() == real.keys() | {"gpu_memory"}
    assert shown["memory"].keys() == real["memory"].keys()


RUNNERS = {"sh": run_shell, "python": run_python, "cpp": run_cpp, "toml": run_toml, "json": compare_summary}


@pytest.mark.parametrize(("language", "code"), [sample for sample in SAMPLES if sample.values[0] != "cmake"])
def test_a_sample_runs(spillway, inputs, prefix, language, code):
    shutil.copytree(inputs, ".", symlinks=True, copy_function=os.link, dirs_exist_ok=True)
    RUNNERS[language](code, prefix)
    if "--out mine.nc" in code:  # The page promises rain.
        assert xr.load_dataset("mine.nc").qr.max() > 1e-3


def test_the_reference_is_what_the_option_tables_say():
    is_current = (ROOT / "docs/reference.md").read_text() == (ROOT / "build/share/reference.md").read_text()
    assert is_current, "docs/reference.md is stale; `cmake --build build --target reference` renews it"


def test_the_readme_lists_every_page():
    listed = re.findall(r"\| \[[^]]+\]\((docs/[^)]+)\) \|", (ROOT / "README.md").read_text())
    assert sorted(listed) == sorted(str(page.relative_to(ROOT)) for page in (ROOT / "docs").rglob("*.md"))
