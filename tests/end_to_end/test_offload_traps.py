"""Every way to reach a tensor behind the back of spillway.offload, and every way for it to fail."""

import copy
import ctypes
import functools
import gc
import io
import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import spillway as sw
from conftest import output_of

torch = pytest.importorskip("torch")

import safetensors.torch  # noqa: E402
from offloading import MIB, digest, forget_peak, run, run_as_plain, status_of  # noqa: E402
from torch import nn  # noqa: E402

pytestmark = pytest.mark.usefixtures("spillway")

RAM = 16 * MIB
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


def push():
    """Evicts everything else."""
    others = [torch.ones(MIB) for _ in range(8)]
    for other in others * 2:
        other += 1


def evicted():
    tensor = torch.randn(MIB)
    push()
    return tensor


def clean():
    """Resident, with a copy on the disk."""
    tensor = evicted()
    tensor.sum()
    return tensor


def poke(tensor):
    ctypes.memset(tensor.data_ptr() + 100_000, 7, 3 * MIB)


def train(model, loss=lambda model: model(torch.randn(256, 512)).square().mean(), optimizer=torch.optim.AdamW):
    stepper = optimizer(list(model.parameters()), 1e-3)
    for _ in range(3):
        loss(model).backward()
        stepper.step()
        stepper.zero_grad()
    return digest(*model.state_dict().values())


def mlp():
    return nn.Sequential(*(layer for _ in range(8) for layer in (nn.Linear(512, 512), nn.BatchNorm1d(512), nn.GELU())))


@program
def reading_without_an_operation():
    saved = io.BytesIO()
    torch.save(evicted(), saved)
    torch.save(evicted(), "old.pt", _use_new_zipfile_serialization=False)
    copies = [torch.load(io.BytesIO(saved.getvalue())), torch.load("old.pt", weights_only=False)]
    copies.append(copy.deepcopy(evicted()))
    exported = np.from_dlpack(evicted())
    push()
    return digest(*copies, exported, evicted().numpy(), safetensors.torch.save({"x": evicted()})), evicted()[
        ::999
    ].tolist()


@program
def writing_through_numpy():
    away, resident = evicted(), clean()
    views = [resident.numpy(), away.numpy()]
    for value in range(3):
        for view in views:
            view[value::5] = value
        push()
    Path("bytes").write_bytes(bytes(range(256)) * 8192)
    with open("bytes", "rb", buffering=0) as file:
        count = file.readinto(views[0])
    push()
    return count, digest(away * 1, resident * 1)


@program
def writing_through_a_pointer():
    away = evicted()
    poke(away)
    poke(resident := clean())
    push()
    return digest(away * 1, resident * 1)


@program
def filling_row_by_row():
    table = torch.empty(16384, 2048)
    for row in range(len(table)):
        table[row] = row
    return [float(part.sum()) for part in table.split(1024)]


@program
def a_thread_writes_while_its_tensor_moves():
    tensor = torch.zeros(MIB, dtype=torch.int32)
    words = np.ctypeslib.as_array((ctypes.c_int32 * MIB).from_address(tensor.data_ptr()))
    stop, rounds = threading.Event(), [0]

    def count():
        while not stop.is_set():
            words[::1024] += 1
            rounds[0] += 1

    thread = threading.Thread(target=count)
    thread.start()
    for _ in range(8):
        push()
        tensor.max()
    stop.set()
    thread.join()
    return (tensor[::1024] - rounds[0]).unique().tolist()


@program
def threads_run_operations():
    tensors = [torch.randn(MIB) for _ in range(6)]

    def work(tensor):
        for _ in range(10):
            tensor += tensor.sin()

    threads = [threading.Thread(target=work, args=[tensor]) for tensor in tensors]
    for act in (threading.Thread.start, threading.Thread.join):
        list(map(act, threads))
    return digest(*tensors)


@program
def numpy_memory_outlives_its_tensor():
    array = np.arange(MIB, dtype="f4")
    tensor = torch.from_numpy(array).add_(1)
    push()
    del tensor
    return digest(array)


@program
def only_a_dead_cycle_names_a_storage():
    tensor = evicted()
    cycle = [tensor.untyped_storage()]
    cycle.append(cycle)
    del cycle
    gc.collect()
    push()
    return digest(tensor)


def mapped(name="weights.safetensors"):
    safetensors.torch.save_file({key: torch.randn(MIB + 3) for key in "abc"} | {"small": torch.randn(9)}, name)
    return safetensors.safe_open(name, "pt")


@program
def a_mapped_weight_is_read_twice_and_written():
    with mapped() as file:
        read, by_pointer, by_operation = map(file.get_tensor, "abc")
        twin = file.get_tensor("c")
        read.sum()
        poke(by_pointer)
        by_operation += 1
        push()
        sums = [float(tensor.sum()) for tensor in (read, twin, by_pointer)]
        del read, by_pointer, by_operation, twin
        push()
        return sums, digest(*map(file.get_tensor, "abc"), Path("weights.safetensors").read_bytes())


@program
def storages_are_resized_and_shared():
    grown, shrunk, shared, lazy = (evicted() for _ in range(4))
    torch.cat([torch.randn(MIB), torch.randn(MIB // 2)], out=grown.resize_(0))
    shrunk.untyped_storage().resize_(2 * MIB)
    shared.share_memory_()
    twin = lazy._lazy_clone()
    del lazy
    push()
    shared += 1
    push()
    return digest(grown, shrunk[: MIB // 2], shared, twin * 1)


@program
def workers_of_a_data_loader():
    loader = torch.utils.data.DataLoader(evicted().view(16, -1), 4, num_workers=1, multiprocessing_context="fork")
    return digest(*(batch for batch in loader if not push()))


@program
def a_child_keeps_what_it_saw():
    tensor = torch.randn(MIB)
    seen = digest(tensor)
    push()
    wait, go = os.pipe()
    if not (child := os.fork()):
        os.read(wait, 1)
        is_same = digest(tensor) == seen
        poke(tensor)
        os._exit(0 if is_same else 1)
    tensor += 1
    push()
    os.write(go, b"x")
    return os.waitpid(child, 0)[1], digest(tensor)


@program
def compiled():
    return train(torch.compile(mlp(), backend="eager"))


def scripted():
    return train(torch.jit.script(mlp()))


if hasattr(torch.jit, "script"):  # The newest versions have no TorchScript.
    program(scripted)


@program
def double_backward():
    def loss(model):
        x = torch.randn(256, 512, requires_grad=True)
        return torch.autograd.grad(model(x).sin().sum(), x, create_graph=True)[0].square().sum()

    return train(mlp(), loss)


@program
def lstm():
    return train(nn.LSTM(256, 256, 3), lambda model: model(torch.randn(8, 8, 256))[0].square().mean())


@program
def sparse_gradients():
    table = nn.Embedding(6144, 256, sparse=True)
    return train(table, lambda model: model(torch.randint(6144, (512,))).square().sum(), torch.optim.SparseAdam)


@program
def vmap_and_flex_attention():
    model = nn.Sequential(*(nn.Linear(512, 512) for _ in range(20)))
    found = [torch.func.vmap(torch.func.grad(lambda x: model(x).sin().sum()))(torch.randn(64, 512))]
    if torch.__version__ >= "2.6":
        from torch.nn.attention.flex_attention import flex_attention

        found.append(flex_attention(*torch.randn(3, 2, 4, 128, 64)))
    return digest(*found)


@program
def kernels_that_conjugate():
    z = torch.randn(9, 9, dtype=torch.cfloat)
    push()
    found = [torch.linalg.pinv(z), torch.linalg.matrix_exp(z), z.conj() @ z.mH, z.conj().imag * 2]
    with torch.inference_mode():
        found += [torch.fft.hfft(z), torch.linalg.vecdot(z, z + 1), torch.fft.ihfft(z.real)]
    return digest(*(one.resolve_conj().contiguous() for one in found))


@program
def inference_mode_with_and_without_autocast():
    x, head, gru = torch.randn(4, 50, 64), nn.Linear(64, 70), nn.GRU(70, 32)
    layer = nn.TransformerEncoderLayer(64, 8, 256, batch_first=True).eval()
    push()
    found = []
    for autocasts in (False, True):
        with torch.inference_mode(), torch.autocast("cpu", enabled=autocasts):
            found += [head(x[:, -1:]), torch.einsum("abc,adc->abd", x, x), gru(head(x))[0], *x.chunk(2)]
            found += [] if autocasts else [layer(x), x.narrow(1, 2, 3)]
            found += [nn.functional.scaled_dot_product_attention(x, x, x), torch.cdist(x, x)]
    with torch.autocast("cpu"):
        found.append(nn.Bilinear(64, 64, 8)(x, x))
    return digest(*found), [one.dtype for one in found]


@program
def a_foreach_step_makes_a_graph_stale():
    model = nn.Linear(4, 1)
    loss = model(torch.ones(1, 4, requires_grad=True)).sum()
    loss.backward(retain_graph=True)
    torch.optim.SGD(model.parameters(), 1, foreach=True).step()
    push()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    return digest(model.weight)


@program
def adafactor_in_groups():
    return train(mlp(), optimizer=functools.partial(getattr(torch.optim, "Adafactor", torch.optim.NAdam), foreach=True))


@pytest.mark.parametrize("trap", PROGRAMS, ids=lambda function: function.__name__)
def test_bits_of_plain_pytorch(trap):
    holds_copies = trap in (reading_without_an_operation, vmap_and_flex_attention)
    run_as_plain(trap, ram=RAM, keeps_budget=not holds_copies)


def compiled_whole(compiles):
    return train(torch.compile(mlp(), fullgraph=True) if compiles else mlp())


def test_the_default_compiler_gives_way_to_eager_operations():
    ours = run(compiled_whole, True, ram=RAM)
    assert ours.value == run(compiled_whole, False).value
    assert ours.summary["disk_written"] > RAM


def memory_for_guards():
    """Tracing happens between two operations, where the pool cannot make room."""
    marks = []

    def backend(graph, _inputs):
        marks.append(forget_peak())
        return graph.forward

    torch.compile(torch.sin, backend=backend)(torch.ones(3))
    return status_of("VmHWM") - marks[0]


def test_tracing_takes_little_memory():
    assert run(memory_for_guards, ram=RAM).value < RAM


def products():
    x = torch.rand(512, 64, requires_grad=True)
    push()
    ((x + 0.5).prod(1).sum() + (x + 0.5).cumprod(1).sum()).backward()
    return x.grad.numpy()


def test_formulas_that_any_mode_changes_do_not_depend_on_the_budget():
    tight = run(products, ram=RAM).value
    np.testing.assert_array_equal(tight, run(products, ram="1G").value)
    np.testing.assert_allclose(tight, run(products).value, rtol=1e-4)


def elementwise(dtype):
    a, b = torch.randn(2003, 2999, dtype=dtype), torch.empty(2003, 2999, dtype=dtype).uniform_(1, 2)
    found = [torch.sigmoid(a), nn.functional.gelu(a, approximate="tanh"), nn.functional.silu(a.T), b**1.7]
    found += [a.lerp(b, 0.3), a.add(b, alpha=0.37), a > torch.tensor(0.1), a.clone().addcdiv_(a, b, value=0.1)]
    found += [a.double(), torch.ones_like(a.T), torch.full((2003, 2999), 2), torch.rand_like(a), a.normal_(1, 2)]
    found += [torch.where(a > 1, a, b), torch.rand(3), torch.maximum(a, b, out=b)]
    found += [a + b[0], a.T * b[:, 0], b[:, :1] / b[0], a.masked_fill(b[0] > 1.5, 0), a[:, 1:] - b[:, :-1]]
    found += [a.view(-1)[:6_000_000].view(2, -1) * b[:2, :1], b[0].expand(2003, -1).contiguous()]
    return [(digest(one.T if one.stride(0) == 1 and one.ndim > 1 else one), one.stride(), one.dtype) for one in found]


@pytest.mark.parametrize(("dtype", "threads"), [(torch.float32, 1), (torch.float32, 3), (torch.bfloat16, 2)])
def test_elementwise_operations_larger_than_the_budget(dtype, threads):
    run_as_plain(elementwise, dtype, ram=8 * MIB, threads=threads)


def step_large_weight(optimizer, options):
    weight = nn.Parameter(torch.randn(3001, 2003))
    stepper = getattr(torch.optim, optimizer)([weight], 0.1, **options)
    for _ in range(2):
        weight.grad = torch.randn_like(weight)
        stepper.step()
    return digest(weight)


@pytest.mark.parametrize(
    ("optimizer", "options"),
    [
        ("AdamW", {}),
        ("AdamW", {"foreach": True}),
        ("AdamW", {"fused": True}),
        ("SGD", {"momentum": 0.9}),
        ("RMSprop", {}),
        ("Adam", {"amsgrad": True}),
    ],
)
def test_optimizers_of_a_weight_larger_than_the_budget(optimizer, options):
    run_as_plain(step_large_weight, optimizer, options, ram=8 * MIB)


def large_product():
    return digest(torch.randn(4096, 2048) @ torch.randn(2048, 8))


def test_another_operation_names_itself_and_a_budget_that_works():
    with pytest.raises(sw.InputError, match=r"aten::mm of \[4096, 2048\].*at least ram='33MiB'"):
        run(large_product, ram=RAM)
    assert run(large_product, ram="33MiB").value == run(large_product).value


HIDDEN_TEMPORARIES = {
    "cast": lambda: torch.ones(30_000_000, dtype=torch.uint8) / 255,
    "sum": lambda: torch.ones(20_000_000, dtype=torch.bool).sum(),
    "mean": lambda: torch.ones(30_000_000, dtype=torch.bfloat16).mean(),
    "topk": lambda: torch.randn(8_000_000).topk(5).values,
    "mask": lambda: (x := torch.randn(40, 40, 40, 50))[x > -9],
    "patches": lambda: nn.Conv3d(8, 8, 3)(torch.randn(1, 8, 32, 64, 64)),
    "attention": lambda: (
        nn.TransformerEncoderLayer(64, 8, 64, batch_first=True).eval().requires_grad_(False)(torch.randn(4, 1024, 64))
    ),
}


def with_hidden_temporaries(name):
    others = [torch.ones(MIB) for _ in range(80)]
    return digest(HIDDEN_TEMPORARIES[name](), *others)


@pytest.mark.parametrize("name", HIDDEN_TEMPORARIES)
def test_room_is_made_for_the_temporaries_of_a_kernel(name):
    run_as_plain(with_hidden_temporaries, name, ram=300 * MIB)


def export():
    return digest(torch.export.export(nn.Linear(512, 512), (torch.randn(64, 512),)).module()(torch.randn(64, 512)))


def test_a_model_can_be_exported():
    assert run(export, ram=RAM).value == run(export).value


def overwrite_source():
    with mapped() as file:
        tensors = [file.get_tensor(key) for key in ("a", "b", "c", "small")]
    tensors[1] += 1
    before = digest(*tensors)
    push()
    tensors[0].sum()
    Path("weights.safetensors").write_bytes(b"something else")
    push()
    return digest(*(tensor * 1 for tensor in tensors)) == before


def test_weights_survive_when_their_file_is_overwritten():
    assert run(overwrite_source, ram=RAM).value


def overwrite_source_that_was_open():
    file = mapped()
    with open("weights.safetensors", "r+b") as writer:
        tensor = file.get_tensor("a")
        time.sleep(0.02)
        writer.write(bytes(MIB))
    tensor.sum()


def test_a_source_that_changed_all_the_same_is_refused():
    with pytest.raises(sw.Error, match=r"weights\.safetensors changed"):
        run(overwrite_source_that_was_open, ram=RAM)


def scratch_files():
    links = {int(name): os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd")}
    return [number for number, path in links.items() if path.startswith(os.getcwd()) and path.endswith("(deleted)")]


def fail_and_go_on(fault):
    """Returns what was raised, whether a tensor survived, and what is left in scratch."""
    with sw.offload(ram=RAM, scratch="."):
        tensor = torch.arange(MIB)
        push()
        limits, kept = resource.getrlimit(resource.RLIMIT_FSIZE), {number: os.dup(number) for number in scratch_files()}
        if fault == "full":
            resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, limits[1]))
        elif fault == "interrupt":
            signal.signal(signal.SIGINT, signal.default_int_handler)
            threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        else:
            for number in kept:
                os.dup2(os.open(".", os.O_RDONLY), number)
        try:
            for _ in range(1000):
                tensor.sum()
                push()
        except (sw.Error, KeyboardInterrupt) as error:
            raised = repr(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        for number, original in kept.items():
            os.dup2(original, number)
            os.close(original)
        push()
    is_whole = torch.equal(tensor, torch.arange(MIB))
    del tensor
    return raised, is_whole, scratch_files() + os.listdir()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("full", "free some space"), ("broken", "the scratch file"), ("interrupt", "KeyboardInterrupt")],
)
def test_a_fault_is_one_exception_and_leaves_nothing(fault, cause):
    raised, is_whole, left = run(fail_and_go_on, fault).value
    assert cause in raised
    assert (is_whole, left) == (True, [])


def distribute(way):
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    if way == "ddp":
        nn.parallel.DistributedDataParallel(nn.Linear(2, 2))
    elif way == "fsdp":
        from torch.distributed._composable.fsdp import fully_shard

        fully_shard(nn.Linear(2, 2), mesh=torch.distributed.init_device_mesh("cpu", (1,)))
    else:
        torch.distributed.all_reduce(torch.ones(2))


@pytest.mark.parametrize("way", ["ddp", "fsdp", "collective"])
def test_distributed_training_is_refused(way):
    with pytest.raises(sw.InputError, match="DDP, FSDP"):
        run(distribute, way, ram=RAM)


def open_twice():
    originals = torch.Tensor.data_ptr, threading.Thread._bootstrap_inner
    sw.configure(ram="16M")
    first = sw.offload(trace="trace.json")
    thread = ThreadPoolExecutor(1)
    tensor = thread.submit(torch.arange, MIB).result()
    push()
    with thread, sw.offload(ram="20M") as second:
        with pytest.raises(sw.InputError, match="ram"):
            sw.offload(ram="oops")
        tensor += 1
        thread.submit(push).result()
    is_restored = originals == (torch.Tensor.data_ptr, threading.Thread._bootstrap_inner)
    return first.summary(), second.summary(), is_restored and torch.equal(tensor, torch.arange(MIB) + 1)


def test_a_handle_takes_defaults_writes_a_trace_and_ends_an_earlier_one():
    first, second, is_right = run(open_twice).value
    assert (first["ram_budget"], second["ram_budget"], is_right) == (16 * MIB, 20 * MIB, True)
    assert second["live_peak"] > 32 * MIB
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert {"aten::add_", "spill", "fetch"} <= {event["name"] for event in events}
    assert sum(event["args"]["bytes"] for event in events if event["name"] == "spill") == first["disk_written"]
    with pytest.raises(sw.InputError, match="force"):
        run(open_twice)


def churn():
    for _ in range(4):
        push()


def test_the_summary_says_what_bounds_the_program():
    tight, roomy = (run(churn, ram=ram).summary for ram in (RAM, "1G"))
    assert (tight["bound_by"], roomy["bound_by"]) == ("disk", "compute")
    assert "More RAM would help, up to ram='4" in tight["advice"]


def test_torch_is_imported_only_by_the_call():
    assert output_of(sys.executable, "-c", "import sys, spillway; print('torch' in sys.modules)") == "False\n"


def test_a_real_crash_is_still_a_crash():
    code = """import ctypes, faulthandler, mmap, spillway, torch
spillway.offload(ram="8M")
held = [torch.ones(1 << 20) for _ in range(8)]
faulthandler.enable()
held += [torch.ones(1 << 20) for _ in range(8)]
ctypes.memset(ctypes.cast(ctypes.pythonapi.Py_Initialize, ctypes.c_void_p), 0, 1)"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert (done.returncode, "Segmentation fault" in done.stderr) == (-signal.SIGSEGV, True)
