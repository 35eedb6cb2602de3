"""A sample of what scripts/faults.py tries."""

import sys

from conftest import ROOT, output_of


def count_faults(*options):
    return int(output_of(sys.executable, ROOT / "scripts/faults.py", *options).splitlines()[-1].split()[0])


def test_system_calls_that_fail_end_a_job_well():
    jobs = ["train", "simulate", "compute", "anomaly", "assimilate", "cycles", "convert"]
    assert count_faults("--job", *jobs, "--most", 3) > 150


def test_they_do_so_with_adapters_storms_rules_and_archives_too():
    jobs = ["lora", "export", "storm", "evolve", "climate", "zarr", "grib", "map"]
    assert count_faults("--job", *jobs, "--most", 1) > 100


def test_cuda_calls_that_fail_end_a_job_well(emulator):
    calls = ["cudaMalloc", "cudaHostAlloc", "cudaStreamCreateWithFlags"]
    assert count_faults("--emulator", emulator.program, "--job", "simulate", "--most", 2, "--fault", *calls) > 3
