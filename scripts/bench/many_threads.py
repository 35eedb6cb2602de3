#!/usr/bin/env python3
"""Checks peak RSS with up to 128 threads, whatever the machine's cores, with oneDNN's best kernels and with AVX2's."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import workloads
from common import Spillway, Targets, run_cases


def check(make_job: Callable[[Path], workloads.Arguments], spillway: Spillway, folder: Path, targets: Targets) -> None:
    job = make_job(folder)
    for instructions in ("ALL", "AVX2"):
        for threads in (8, 32, 128):
            print(f"{threads} threads, {instructions}:", end=" ")
            options = ["--ram", "200MiB", "--threads", threads]
            targets.report_rss(spillway.run(*job, *options, DNNL_MAX_CPU_ISA=instructions))


JOBS: dict[str, Callable[[Path], workloads.Arguments]] = {
    "mlp": partial(workloads.wide_mlp, steps=2, layers=[4096] * 2),
    "resnet18": partial(workloads.resnet18, steps=1),
    "gpt2": partial(workloads.gpt2, batch=1, steps=1),
    "product": partial(workloads.product, edge=4096),
}

if __name__ == "__main__":
    sys.exit(run_cases(__doc__, {name: partial(check, make_job) for name, make_job in JOBS.items()}))
