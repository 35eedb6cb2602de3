"""The installed package, away from the checkout, and the examples that are built against it."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import eccodes
import h5py
import numpy as np
import pytest
from conftest import ROOT, Spillway, build_project, build_setting, need, output_of

EXAMPLES = ROOT / "apps/examples"


def write_samples(rows=600):
    x = np.random.default_rng(0).normal(size=(rows, 6)).astype("f4")
    np.save("x.npy", x)
    np.save("y.npy", x[:, :3].argmax(1))


def check_jobs(*program, **options):
    """Trains and simulates on the CPU, and returns what doctor finds."""

    def result(*words):
        summary = json.loads(output_of(*program, *words, "--json", **options))
        assert summary["device"] == "cpu"
        return summary["result"]

    write_samples()
    trained = result("train", "--x", "x.npy", "--y", "y.npy", "--model", "mlp:16", "--lr", 0.03, "--device", "cpu")
    assert trained["epochs"][-1]["accuracy"] > 0.9
    assert result("simulate", "thermal", "--grid", "32x16", "--until", 20, "--device", "cpu")["mass_drift"] < 1e-6
    return result("doctor", "--device", "cpu")


def check_grib(program):
    Path("t.grib").write_bytes(eccodes.codes_get_message(eccodes.codes_grib_new_from_samples("GRIB2")))
    assert json.loads(output_of(program, "stats", "t.grib:t", "--json"))["result"]["count"] == 16 * 31


def check_stands_alone(program):
    """It loads nothing from the build folder, and the CUDA runtime from no toolkit."""
    libraries = output_of("ldd", program)
    assert f"{ROOT}/build" not in libraries
    assert all(
        "/spillway/" in line or "/spillway.libs/" in line for line in libraries.splitlines() if "libcudart" in line
    )


def check_notices(folder, *bundled):
    """There is a notice of what every package has compiled in, and of the libraries that are named."""
    notices = {path.stem: path.read_text(errors="replace") for path in Path(folder).iterdir()}
    assert "MISSING" not in notices, notices["MISSING"]
    authors = {"dejavu": "Bitstream", "natural-earth": "public domain", "nlohmann": "Lohmann", "cli11": "Cincinnati"}
    authors |= {"date": "Permission", "udunits": "Atmospheric Research", "tomlplusplus": "Gillard", "fmt": "Zverovich"}
    if "no CUDA" not in output_of(Spillway.binary, "--version"):
        authors["cuda"] = "NVIDIA"
    for library, words in (authors | dict.fromkeys(bundled, "Copyright")).items():
        assert any(library in name and words in text for name, text in notices.items()), library
    return notices


def test_the_moved_prefix_runs_jobs(spillway, prefix):
    check_notices(prefix / "share/doc/spillway/notices")
    check_stands_alone(prefix / "bin/spillway")
    check_jobs(prefix / "bin/spillway")
    check_grib(prefix / "bin/spillway")


def test_the_deb_runs_jobs(spillway):
    need("dpkg-shlibdeps")
    if (ROOT / ".toolchain/choice").read_text().startswith("conda"):
        pytest.skip("the build is not on Debian's libraries")
    output_of("cpack", "--config", ROOT / "build/CPackConfig.cmake", "-B", "made")
    (deb,) = Path("made").glob("*.deb")
    needs = output_of("dpkg-deb", "--field", deb, "Depends")
    assert "libhdf5" in needs
    assert "libeccodes" in needs
    assert "cuda" not in needs
    output_of("dpkg-deb", "--extract", deb, "root")
    notices = check_notices("root/usr/share/doc/spillway/notices")
    assert "TERMS AND CONDITIONS FOR USE" in notices["libdnnl-dev"]  # Debian's notice only points to Apache's licence.
    check_stands_alone("root/usr/bin/spillway")
    check_jobs("root/usr/bin/spillway")
    check_grib("root/usr/bin/spillway")


@pytest.mark.parametrize(("processor", "vectors"), [("Haswell", "AVX2"), ("Nehalem", "SSE")])
def test_it_runs_on_an_older_processor(spillway, prefix, monkeypatch, processor, vectors):
    monkeypatch.setenv("GOMP_SPINCOUNT", "4000")  # The program would otherwise start itself afresh, outside qemu.
    findings = check_jobs(need("qemu-x86_64"), "-cpu", processor, prefix / "bin/spillway")
    assert findings["cpu"]["vectors"].startswith(vectors)


def test_the_manual_and_the_completions_have_every_option(spillway, prefix):
    share = prefix / "share"
    page = (share / "man/man1/spillway.1").read_text().replace("\\-", "-")
    reference = (share / "doc/spillway/docs/reference.md").read_text()
    zsh = (share / "zsh/vendor-completions/_spillway").read_text()

    def completed(*words):
        script = 'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _spillway; echo "${COMPREPLY[@]}"'
        return output_of(
            "bash", "-c", script, share / "bash-completion/completions/spillway", "spillway", *words
        ).split()

    commands = [word for word in completed("") if not word.startswith("-")]
    assert {"train", "simulate", "run"} < set(commands)
    for command in commands:
        listed = " ".join(re.findall(r"^  (-\S+)", spillway.run(command, "--help").stdout, re.MULTILINE))
        options = set(re.findall(r"--[\w-]+", listed))
        assert options == set(completed(command, "--"))
        section = page.split(f'.SH "spillway {command}"')[1].split(".SH ")[0]
        assert [name for name in options - {"--help"} if name not in section or f"*{name}[" not in zsh] == []
        section = reference.split(f"## spillway {command}\n")[1].split("\n## ")[0]
        # The other names of an option that commands share are given only once.
        first_names = {names.split(",")[0] for names in listed.split()} - {"--help"}
        assert first_names <= set(re.findall(r"`(--[\w-]+)", section))
    assert completed("train", "--optimizer", "ad") == ["adam", "adamw"]
    assert completed("simulate", "ther") == ["thermal"]
    assert completed("train", "--x", "") == []  # The shell then offers files.
    output_of(need("zsh"), "-n", share / "zsh/vendor-completions/_spillway")


@pytest.fixture(scope="module")
def examples(prefix, tmp_path_factory):
    return build_project(prefix / "share/doc/spillway/examples", tmp_path_factory.mktemp("examples"), prefix)


def wave_by_numpy(edge):
    distances = (np.indices((edge, edge)) - edge / 2) ** 2
    before = height = np.exp(-distances.sum(0) / 50)
    for _ in range(100):
        u = np.pad(height, 1, "symmetric")
        laplacian = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * height
        before, height = height, 2 * height - before + laplacian / 4
    return height


def check_examples(folder, device, *launcher):
    def run(name, *arguments):
        return output_of(*launcher, folder / name, *arguments)

    pi, circle = (float(line.split(": ")[1]) for line in run("integral", 100_003).splitlines())
    assert pi == pytest.approx(math.pi, abs=1e-10)
    assert circle == pytest.approx(4 * math.pi, abs=1e-6)
    assert f"made on {device}" in run("wave", 64, "64M")
    np.testing.assert_allclose(np.load("wave.npy"), wave_by_numpy(64), atol=1e-4)
    write_samples(300)
    lines = run("training", "x.npy", "y.npy").splitlines()
    assert lines[4].startswith("epoch 5")
    assert float(lines[5].removeprefix(f"accuracy on {device}: ")) > 0.85


def test_the_cpp_examples_are_short_and_right(spillway, examples):
    assert max(len(path.read_text().splitlines()) for path in EXAMPLES.glob("*.cpp")) < 60
    check_examples(examples, "cpu")


def test_the_wave_is_the_same_out_of_core(spillway, examples):
    waves = []
    for ram, spills in [("1M", True), ("64M", False)]:
        written = int(re.search(r"with (\d+) bytes", output_of(examples / "wave", 700, ram))[1])
        waves.append(np.load("wave.npy"))
        assert (written > 2 * waves[-1].nbytes) == spills
    np.testing.assert_array_equal(*waves)
    np.testing.assert_allclose(waves[0], wave_by_numpy(700), atol=1e-4)


def test_the_examples_from_nvcc_run_on_the_emulated_gpu_and_without_one(spillway, prefix, emulator):
    nvcc = f"-DCMAKE_CUDA_COMPILER={build_setting('CMAKE_CUDA_COMPILER')}"
    folder = build_project(
        EXAMPLES, Path.cwd() / "made", prefix, "-DWITH_CUDA=ON", "-DCMAKE_CUDA_ARCHITECTURES=75", nvcc
    )
    check_examples(folder, "cuda:0", *emulator())
    check_examples(folder, "cpu", "env", "CUDA_VISIBLE_DEVICES=")


def test_the_c_example_reads_its_simulation_back(spillway, examples):
    done = subprocess.run([examples / "jobs"], capture_output=True, text=True, check=True)
    with h5py.File("thermal.nc") as file:
        assert f"rises at {file['w'][-1].max():.6f} m/s" in done.stdout
    assert done.stderr == ""


def test_the_library_stays_loaded_for_the_threads_that_outlive_a_job(prefix):
    code = "import _ctypes, sys; _ctypes.dlclose(_ctypes.dlopen(sys.argv[1])); print(open('/proc/self/maps').read())"
    assert "libspillway.so" in output_of(sys.executable, "-c", code, prefix / "lib/libspillway.so.0")


def test_the_csharp_example_reads_its_labels_back(spillway, prefix):
    shutil.copy(EXAMPLES / "Classify.cs", ".")
    output_of(need("mcs"), "-warnaserror", "Classify.cs")
    printed = output_of("mono", "Classify.exe", env=os.environ | {"LD_LIBRARY_PATH": str(prefix / "lib")})
    assert int(re.fullmatch(r"after 320 steps, (\d+) of 2000 labels are right\n", printed)[1]) > 1900
