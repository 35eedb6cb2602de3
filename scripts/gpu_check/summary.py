"""Turns the results into Markdown: the table for the docs, and what the check prints last."""

from __future__ import annotations

import results
from results import Json

# The keys of `spillway doctor --bench --json` that the dry run needs, with their constants.
COSTS = {
    "gpu_launches_per_second": "kGpuLaunchesPerSecond",
    "gpu_waits_per_second": "kGpuWaitsPerSecond",
    "gpu_copies_per_second": "kGpuCopiesPerSecond",
    "pinning_bytes_per_second": "kPinningBytesPerSecond",
}
# A key, its description and its unit. A count for each second is shown as the time for one.
SHOWN_RATES = [
    ("gpu_launches_per_second", "A launch", "µs"),
    ("gpu_waits_per_second", "A wait", "µs"),
    ("gpu_copies_per_second", "A small copy", "µs"),
    ("to_device_bytes_per_second", "The link to the card", "GB/s"),
    ("from_device_bytes_per_second", "The link from the card", "GB/s"),
    ("pinning_bytes_per_second", "Pinning", "GB/s"),
    ("gpu_memory_bytes_per_second", "The card's memory", "GB/s"),
    ("gpu_matmul_flops", "Products in float32", "GFLOP/s"),
]
# Other rows repeat these kernels, and Llama's memory would make ncu's replays slow.
PROFILED = ("gpt2-bf16", "resnet-bf16", "heat", "atmosphere")
SLOWEST = 5


def rounded(value: float) -> str:
    """Three significant digits, without an exponent."""
    short = float(f"{value:.3g}")
    return f"{short:,.0f}" if short >= 100 else f"{short:.6f}".rstrip("0").rstrip(".")


def markdown(header: list[str], rows: list[list[str]]) -> str:
    """A table without rows is left out."""
    lines = [f"| {' | '.join(cell.replace('|', '/') for cell in cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]]) if rows else ""


def milliseconds(entry: Json | None) -> str:
    if not entry:
        return ""
    return rounded(1e3 * entry["step_seconds"]) if entry["status"] == results.PASSED else str(entry["status"])


def step_table(found: Json) -> str:
    compiled = results.measurements(found, "compiled") | results.measurements(found, "more-compiled")
    columns = {
        "Spillway": results.measurements(found, "table"),
        "With managed memory": results.measurements(found, "managed-table"),
        "PyTorch": results.measurements(found, "eager"),
        "PyTorch, compiled": compiled,
    }
    columns = {heading: column for heading, column in columns.items() if column}
    titles = {name: entry.get("title", name) for column in columns.values() for name, entry in column.items()}
    models = [name.split("-")[0] for name in titles]
    names = sorted(titles, key=lambda name: models.index(name.split("-")[0]))  # A model's rows stand together.
    rows = [[titles[name], *(milliseconds(column.get(name)) for column in columns.values())] for name in names]
    return markdown(["Milliseconds a step", *columns], rows)


def rate_table(found: Json) -> str:
    rates = results.passed(found, "costs").get("rates", {})
    rows = [
        [description, f"{rounded(1e6 / rates[key] if unit == 'µs' else rates[key] / 1e9)} {unit}"]
        for key, description, unit in SHOWN_RATES
        if rates.get(key)
    ]
    return markdown(["Cost or rate", "Measured"], rows)


def other_races(found: Json) -> str:
    rows = [
        [entry["title"], rounded(entry["spillway_seconds"]), "cuBLASXt", rounded(entry["cublasxt_seconds"])]
        for entry in results.passed(found, "cublasxt").values()
    ]
    for entry in results.passed(found, "hints").values():
        with_hints, without = (rounded(entry[f"hints_{hints}_seconds"]) for hints in ("on", "off"))
        rows.append([f"{entry['title']}, paged", with_hints, "Unified Memory without hints", without])
    return markdown(["Seconds a step or product", "Spillway", "Against", "Its time"], rows)


def offload_table(found: Json) -> str:
    ways = {"plain": "Plain PyTorch", "offload": "spillway.offload", "fsdp": "FSDP with CPU offload"}
    entries = results.measurements(found, "offload")

    def cell(entry: Json | None) -> str:
        reserved = f", in {entry['reserved'] / 2**30:.1f} GiB" if entry and entry.get("reserved") else ""
        is_same = entry and entry["status"] == results.PASSED and entry["way"] == "offload" and "bits" in entry
        return milliseconds(entry) + reserved + (", with the same bits" if is_same else "")

    titles = {name.rpartition("-")[0]: entry.get("title", name) for name, entry in entries.items()}
    rows = [[title, *(cell(entries.get(f"{name}-{way}")) for way in ways)] for name, title in titles.items()]
    return markdown(["Milliseconds a step", *ways.values()], rows)


def rule_table(found: Json) -> str:
    rows = [[entry["title"], milliseconds(entry)] for entry in results.passed(found, "rules").values()]
    return markdown(["A rule in Python", "Milliseconds a step"], rows)


def slowest_tasks(found: Json) -> list[tuple[str, Json]]:
    """Each with its row's name. They are ranked by their share of the row, since the rows differ much in length."""
    traces = results.passed(found, "traces")
    tasks = [(name, task) for name in PROFILED if name in traces for task in traces[name]["tasks"]]
    return sorted(tasks, key=lambda pair: -pair[1]["share"])[:SLOWEST]


def task_table(found: Json) -> str:
    rows = [[task["name"], name, f"{task['share']:.0%}"] for name, task in slowest_tasks(found)]
    return markdown(["Slowest tasks", "In", "Share"], rows)


def stage_table(found: Json) -> str:
    rows = []
    for name, stage in found["stages"].items():
        entries = results.measurements(found, name)
        # The first measurement that has the stage's status stands for the others.
        reasons = [
            f"{key}: {e['reason']}" for key, e in entries.items() if e["status"] == stage["status"] and "reason" in e
        ]
        reason = stage.get("reason") or next(iter(reasons), "")
        count = f"{len(results.passed(found, name))} of {len(entries)}" if entries else ""
        rows.append([name, stage["status"], count, f"{stage.get('seconds', 0):.0f}", reason.split("\n")[0][:140]])
    return markdown(["Stage", "Status", "Passed", "Seconds", "Why"], rows)


def figures(found: Json) -> str:
    """It is empty if nothing was timed."""
    tables = step_table, offload_table, rule_table, other_races, rate_table
    return "\n\n".join(filter(None, (table(found) for table in tables)))


def source(found: Json) -> str:
    """One sentence that says what the figures were measured on."""
    kind = "a rehearsal on " if found["rehearsal"] else ""
    peers = [entry for stage in ("eager", "compiled") for entry in results.passed(found, stage).values()]
    torch = f" and PyTorch {peers[0]['torch']}" if peers else ""
    return (
        f"These figures are from {kind}one {found['card']}, on {found['started'][:10]}, with {found['build']}{torch}."
    )


def closing_text(found: Json) -> str:
    parts = [source(found) if found["card"] else "", figures(found), task_table(found), stage_table(found)]
    return "\n\n".join(filter(None, parts))
