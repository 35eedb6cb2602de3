"""What pip installs. Each test builds the project again."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from conftest import ROOT, build_setting, output_of
from test_installed import check_grib, check_jobs, check_notices, check_stands_alone

pytestmark = pytest.mark.skipif(not os.environ.get("SPILLWAY_TEST_WHEELS"), reason="SPILLWAY_TEST_WHEELS is not set")

NOTICES = "venv/share/doc/spillway/notices"
PROGRAM = """
import numpy as np, spillway
x = np.random.default_rng(0).normal(size=(600, 6))
print(spillway.train(x=x, y=x[:, 0] > 0, model="mlp:8")["steps"], spillway.simulate("heat", steps=3)["steps"])
"""


def check_install(requirement, monkeypatch):
    """Returns the installed package's folder."""
    for name in ("PYTHONPATH", "SPILLWAY_LIBRARY"):
        monkeypatch.delenv(name)
    output_of(sys.executable, "-m", "venv", "venv")
    output_of("venv/bin/pip", "install", requirement)
    (package,) = Path().glob("venv/lib/python*/site-packages/spillway")
    check_stands_alone(package / "bin/spillway")
    check_jobs("venv/bin/spillway")
    check_grib("venv/bin/spillway")
    assert (package / "lib/spillway/eccodes/boot.def").exists()
    assert output_of("venv/bin/python", "-c", PROGRAM) == "50 3\n"
    assert (package / "py.typed").exists()
    assert Path("venv/share/man/man1/spillway.1").exists()
    check_notices(NOTICES, "eccodes")
    return package


def test_the_wheel_brings_the_command_and_all_that_it_needs(spillway, monkeypatch):
    output_of(ROOT / "scripts/package.sh", "dist")
    (wheel,) = Path("dist").glob("*manylinux*.whl")
    libraries = output_of("ldd", check_install(wheel, monkeypatch) / "bin/spillway").splitlines()
    assert all("venv" in line for line in libraries if any(name in line for name in ("hdf5", "netcdf", "dnnl", "gomp")))
    assert "libc6" not in check_notices(NOTICES, "hdf5", "netcdf", "freetype", "curl", "blosc")


def test_pip_installs_from_git(spillway, monkeypatch):
    for name in output_of("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            Path("source", name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, Path("source", name))
    for words in ("init", "add .", "-c user.name=test -c user.email=test@localhost commit -m sources"):
        output_of("git", *words.split(), cwd="source")
    # With the compiler and the paths of the checkout, ccache knows the objects.
    monkeypatch.setenv("CXX", build_setting("CMAKE_CXX_COMPILER"))
    monkeypatch.setenv("TMPDIR", str(Path.cwd()))
    monkeypatch.setenv("CCACHE_BASEDIR", str(Path.cwd()))
    monkeypatch.setenv("SKBUILD_BUILD_DIR", "build")
    check_install(f"git+{Path('source').resolve().as_uri()}", monkeypatch)
