"""Several ranks give what one does."""

import json
from pathlib import Path

import numpy as np
import pytest
from ranks import assert_same_frames, assert_same_training, mpirun, write_samples

pytestmark = pytest.mark.usefixtures("has_mpi")

RANKS = [2, 3, 4]
SIMULATIONS = {
    "3D atmosphere": (["thermal", "--grid", "48x211x32", "--steps", 7, "--every", 0.3], "1500K"),
    "2D atmosphere": (["density-current", "--grid", "1024x311", "--steps", 9, "--precision", "f64"], "1500K"),
    "sphere": (["galewsky", "--grid", "1022x511", "--steps", 11, "--variables", "height,vorticity"], "1M"),
    "heat": (["heat", "--grid", "64x64x397", "--steps", 21], "1M"),
}
IMAGES = "conv 6 3, batchnorm, relu, maxpool 2, flatten, dropout 0.2, linear 40, batchnorm, relu, linear 3"
# Rounding can put an input of a ReLU on either side of its kink.
SMOOTH = "linear 700, tanh, linear 301, gelu, linear 3"
GPT2 = {"model_type": "gpt2", "vocab_size": 203, "n_embd": 36, "n_layer": 2, "n_head": 3, "n_positions": 30}


def spilled(summary):
    return all(rank["memory"]["disk_written"] > 0 for rank in summary["ranks"][1:])


@pytest.mark.parametrize("name", SIMULATIONS)
def test_simulations_give_the_same_bits_out_of_core(spillway, name):
    options, ram = SIMULATIONS[name]
    job = ["simulate", *options, "--device", "cpu", "--force"]
    alone = spillway.summary(*job, "--out", "alone.nc", wrapper=mpirun(1))
    assert "ranks" not in alone
    for ranks in RANKS:
        summary = spillway.summary(*job, "--ram", ram, "--out", "shared.nc", wrapper=mpirun(ranks))
        assert_same_frames("shared.nc", "alone.nc")
        assert Path("shared.nc.checkpoint/checkpoint.spillway").exists()
        assert summary["result"]["mass_drift"] == alone["result"]["mass_drift"]
        cells = [rank["cells"] for rank in summary["ranks"]]
        assert (len(cells), sum(cells)) == (ranks, alone["result"]["cells"])
        assert max(cells) < 1.15 * sum(cells) / ranks
        assert spilled(summary)


@pytest.mark.parametrize(
    "options",
    [
        ["thermal", "--grid", "16x5x16", "--steps", 4, "--every", 3],
        ["thermal", "--grid", "16x23x16", "--steps", 7, "--every", 5, "--steps-per-pass", 3, "--tile", "4K"],
        ["williamson6", "--grid", "36x18", "--steps", 8, "--steps-per-pass", 8],
        ["heat", "--grid", "256x128x515", "--steps", 19, "--every", 1.4],
        ["williamson5", "--grid", "4096x2048", "--steps", 3, "--variables", "vorticity"],
    ],
    ids=["halos round the ring", "thin slabs", "halos past the poles", "relayed heat", "relayed sphere"],
)
def test_halos_of_any_depth_give_the_same_bits(spillway, options):
    job = ["simulate", *options, "--device", "cpu", "--force", "--checkpoint-every", "never"]
    spillway.summary(*job, "--out", "alone.nc")
    for ranks in (2, 3):
        spillway.summary(*job, "--out", "shared.nc", wrapper=mpirun(ranks))
        assert_same_frames("shared.nc", "alone.nc")


def test_ranks_with_unlike_threads_and_memory_give_the_same_bits(spillway):
    job = ["simulate", "williamson6", "--grid", "4096x2048", "--steps", 2, "--variables", "height", "--device", "cpu"]
    job += ["--checkpoint-every", "never"]
    spillway.summary(*job, "--out", "alone.nc")
    each = 'exec "$@" --threads $((2 + 3 * OMPI_COMM_WORLD_RANK)) --ram $((1 + OMPI_COMM_WORLD_RANK))G'
    spillway.summary(*job, "--out", "shared.nc", wrapper=[*mpirun(2), "sh", "-c", each, "sh"])
    assert_same_frames("shared.nc", "alone.nc")


def dense_job():
    """The last batch has one sample, which leaves ranks idle."""
    job = [*write_samples((631, 200)), "--model", SMOOTH, "--batch", 30, "--epochs", 2, "--tile", "32K"]
    return [*job, "--shuffle-window", "20K", "--eps", 1e-4, "--test-x", "x.npy", "--test-y", "y.npy"]


def image_job():
    job = [*write_samples((127, 3, 14, 14)), "--model", IMAGES, "--batch", 25, "--epochs", 2, "--tile", "16K"]
    return [*job, "--random-crop", 2, "--optimizer", "sgd", "--momentum", 0.9, "--clip-norm", 0.5, "--lr", 0.01]


def regression_job():
    job = [*write_samples((300, 50)), "--model", "mlp:400,400", "--batch", 7, "--epochs", 3, "--tile", "32K"]
    np.save("y.npy", np.random.default_rng(1).random((300, 2)))
    return [*job, "--val-split", 0.2, "--patience", 1, "--optimizer", "rmsprop", "--lr", 1e-4, "--eps", 1e-3]


def language_job():
    Path("model").mkdir()
    Path("model/config.json").write_text(json.dumps(GPT2))
    np.save("ids.npy", np.random.default_rng(0).integers(203, size=21 * 17 + 1))
    job = ["train", "--model", "model", "--tokens", "ids.npy", "--context", 21, "--batch", 5, "--epochs", 1]
    return [*job, "--tile", "4K", "--eps", 1e-4, "--dropout", 0.1]


@pytest.mark.parametrize(
    ("make_job", "ram"), [(dense_job, "600K"), (image_job, "220K"), (regression_job, "500K"), (language_job, "300K")]
)
def test_training_agrees_to_rounding_out_of_core(spillway, make_job, ram):
    job = [*make_job(), "--device", "cpu", "--threads", 1, "--force"]
    alone = spillway.summary(*job, "--out", "alone")
    for ranks in RANKS:
        summary = spillway.summary(*job, "--ram", ram, "--out", "shared", wrapper=mpirun(ranks))
        assert_same_training(("shared", summary), ("alone", alone))
        assert spilled(summary)
    spillway.summary(*job, "--out", "in memory", wrapper=mpirun(RANKS[-1]))
    assert Path("in memory/model.safetensors").read_bytes() == Path("shared/model.safetensors").read_bytes()


def test_each_rank_reads_its_share_of_the_data(spillway):
    job = [*write_samples((6001, 4096)), "--model", "mlp:4", "--epochs", 1, "--batch", 100, "--device", "cpu"]
    ranks = spillway.summary(*job, wrapper=mpirun(3))["ranks"]
    assert [rank["samples"] for rank in ranks] == [60 * 34 + 1, 60 * 33, 60 * 33]
    alone = spillway.summary(*job)["memory"]["disk_read"]
    assert all(rank["memory"]["disk_read"] < 0.36 * alone for rank in ranks)


def test_more_ranks_hold_a_larger_model(spillway):
    """84 MB of weights, which Adam makes three times as much."""
    job = [*write_samples((16, 2048)), "--model", "mlp:" + "2048," * 4 + "2048", "--epochs", 2, "--batch", 8]
    job += ["--ram", "170M", "--tile", "1M", "--device", "cpu"]
    assert spillway.summary(*job)["memory"]["disk_written"] > 0
    assert spillway.summary(*job, wrapper=mpirun(4))["memory"]["disk_written"] == 0


@pytest.mark.parametrize("kind", ["train", "simulate"])
def test_checkpoints_resume_on_any_number_of_ranks(spillway, kind):
    job = dense_job() if kind == "train" else ["simulate", "thermal", "--grid", "16x41x16", "--every", 2, "--dt", 0.5]
    job += ["--device", "cpu", "--checkpoint-every", 4]
    alone = spillway.summary(*job, "--steps", 32, "--out", "alone")
    done = 0
    for ranks, steps in [(3, 8), (1, 16), (4, 24), (2, 32)]:
        summary = spillway.summary(*job, "--steps", steps, "--out", "shared", "--resume", wrapper=mpirun(ranks))
        assert summary["result"]["resumed_from_step"] == done
        done = steps
    if kind == "train":
        assert_same_training(("shared", summary), ("alone", alone))
    else:
        assert_same_frames("shared", "alone")
        assert summary["result"]["mass_drift"] == alone["result"]["mass_drift"]


@pytest.mark.parametrize("mode", ["explicit", "managed"])
@pytest.mark.parametrize("kind", ["train", "simulate"])
def test_two_ranks_each_use_their_own_gpu(spillway, emulator, kind, mode):
    if kind == "train":
        job = [*write_samples((21, 3, 8, 8)), "--model", IMAGES, "--batch", 10, "--epochs", 1, "--clip-norm", 1]
        job += ["--optimizer", "sgd", "--momentum", 0.9]
    else:
        job = ["simulate", "thermal", "--grid", "16x21x8", "--steps", 3, "--tile", "8K"]
    alone = spillway.summary(*job, "--device", "cpu", "--out", "alone")
    each = f'exec "{emulator.program}" --fail-on-leak --devices 2 --report "$OMPI_COMM_WORLD_RANK.json" -- "$@"'
    wrapper = [*mpirun(2), "sh", "-c", each, "sh"]
    summary = spillway.summary(*job, "--gpu-memory", mode, "--out", "shared", wrapper=wrapper)
    assert [rank["device"] for rank in summary["ranks"]] == ["cuda:0", "cuda:1"]
    for rank in (0, 1):
        report = json.loads(Path(f"{rank}.json").read_text())
        assert report["launches"]["total"] > 10
        assert report["copies"]["pageable_async"]["count"] == 0
    if kind == "train":
        assert_same_training(("shared", summary), ("alone", alone))
    else:
        assert_same_frames("shared", "alone")


def test_a_dry_run_plans_for_ranks(spillway):
    job = [*write_samples((256, 512)), "--model", "mlp:600,600", "--epochs", 2, "--device", "cpu"]
    plan = spillway.summary(*job, "--dry-run", "--ranks", 3)
    least = plan["result"]["min_ram"]
    assert spillway.run(*job, "--ram", least - 1, wrapper=mpirun(3)).returncode == 2
    leader = spillway.summary(*job, "--ram", least, wrapper=mpirun(3))["ranks"][0]
    for key in ("to_ranks", "from_ranks"):
        assert plan["memory"][key] == pytest.approx(leader["memory"][key], rel=0.01)
    assert spillway.summary(*job, "--dry-run", wrapper=mpirun(3))["result"]["ranks"] == 3


def test_a_dry_run_says_whether_a_second_card_pays(spillway):
    job = ["simulate", "thermal", "--grid", "512x2048x128", "--dry-run", "--ranks", 2, "--assume-gpu", "8G"]
    fast, slow = (spillway.summary(*job, "--assume-network", rate)["result"] for rate in ("50G/s", "10M/s"))
    assert fast["expected_seconds_on_one_rank"] / fast["expected_seconds"] > 1.5
    assert slow["expected_seconds_on_one_rank"] / slow["expected_seconds"] < 0.5
    assert slow["bottleneck"] == "network"
    assert "mpirun -n 2" in spillway.run("simulate", "thermal", "--ranks", 2).stderr
