"""Every way to reach a tensor of the card without an operation, every wait, and every way to fail."""

import contextlib
import copy
import ctypes
import io
import json
import os
import re
import resource
import sys
import threading
import types
import weakref
from pathlib import Path

import numpy as np
import pytest
import spillway as sw
from conftest import ROOT

torch = pytest.importorskip("torch")

import pretend_card  # noqa: E402
import safetensors.torch  # noqa: E402
from offloading import ALLOWANCE, MIB, digest, run  # noqa: E402
from pretend_card import Kernels, host  # noqa: E402
from spillway._offload import cuda, lanes  # noqa: E402
from torch import nn  # noqa: E402

pytestmark = pytest.mark.usefixtures("spillway")

RAM, VRAM = 8 * MIB, 12 * MIB
COUNT = MIB // 4
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


def push():
    """Evicts everything else, and lets every loan run out."""
    others = [torch.ones(COUNT) for _ in range(20)]
    for other in others * 2:
        other += 1


def evicted():
    tensor = torch.randn(COUNT)
    push()
    return tensor


def clean():
    """On the card, with a copy elsewhere."""
    tensor = evicted()
    tensor.sum()
    return tensor


def floats_at(address, count=COUNT):
    return np.ctypeslib.as_array((ctypes.c_float * count).from_address(address))


def mlp(layers=8):
    return nn.Sequential(*(one for _ in range(layers) for one in (nn.Linear(512, 512), nn.BatchNorm1d(512), nn.GELU())))


def train(model, loss=lambda model: model(torch.randn(256, 512)).square().mean(), optimizer=torch.optim.AdamW):
    stepper = optimizer(list(model.parameters()), 1e-3)
    for _ in range(3):
        loss(model).backward()
        stepper.step()
        stepper.zero_grad()
    return digest(*model.state_dict().values())


@program
def a_kernel_takes_raw_pointers():
    a, b, out = evicted(), clean(), torch.empty(COUNT)
    addresses = [ctypes.c_void_p(tensor.data_ptr()).value for tensor in (a[8:], b, out)]
    scratch = [torch.empty(COUNT) for _ in range(30)]
    floats_at(addresses[2])[:] = floats_at(addresses[1])
    floats_at(addresses[1], COUNT - 8)[:] += floats_at(addresses[0], COUNT - 8)
    del scratch
    push()
    return digest(a, b, out)


@program
def an_address_is_kept():
    tensor = evicted()
    address = tensor.untyped_storage().data_ptr()
    for _ in range(3):
        push()
        floats_at(address)[::3] += 1
    del address
    push()
    return digest(tensor)


@program
def addresses_tell_tied_weights_from_others():
    weights = [torch.randn(COUNT) for _ in range(40)]
    addresses = [weight.data_ptr() for weight in (*weights, weights[0].view(4, -1), weights[1][1:])]
    return len(set(addresses)), addresses[0] == addresses[40], addresses[1] != addresses[41], digest(*weights)


@program
def exported_by_dlpack():
    tensors = evicted(), clean()
    exported = np.from_dlpack(tensors[0])  # With older versions it is read-only, so it is written by its address.
    views = [
        np.ctypeslib.as_array((ctypes.c_float * COUNT).from_address(exported.ctypes.data)),
        torch.from_dlpack(torch.utils.dlpack.to_dlpack(tensors[1])),
    ]
    for value in range(2):
        push()
        for view in views:
            view[value::5] = value
    push()
    return digest(*tensors)


@torch.library.custom_op("pretend::doubled", mutates_args=())
def doubled(tensor: torch.Tensor) -> torch.Tensor:
    result = torch.empty_like(tensor)
    floats_at(result.data_ptr())[:] = 2 * floats_at(tensor.data_ptr())
    return result


def add_by_address(target, source):
    """As a kernel in C++ would, which no wrapper of `data_ptr` sees."""
    temporary = torch.empty(COUNT)
    floats_at(torch._C.TensorBase.data_ptr(temporary))[:] = floats_at(torch._C.TensorBase.data_ptr(source))
    for _ in range(30):
        torch.ones(COUNT)
    floats_at(torch._C.TensorBase.data_ptr(target))[:] += floats_at(torch._C.TensorBase.data_ptr(temporary))
    return temporary


LIBRARY = torch.library.Library("pretend", "FRAGMENT")
for _name, _key in (("with_kernel", "CPU"), ("without_kernel", "CompositeImplicitAutograd")):
    LIBRARY.define(f"{_name}(Tensor target, Tensor source) -> Tensor")  # It does not admit that it writes.
    LIBRARY.impl(_name, add_by_address, _key)


def native_function(function, signature):
    """A built-in function, as pybind11 makes them."""

    class Definition(ctypes.Structure):
        _fields_ = (
            ("name", ctypes.c_char_p),
            ("call", ctypes.c_void_p),
            ("flags", ctypes.c_int),
            ("doc", ctypes.c_char_p),
        )

    call = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object)(lambda _, given: function(*given))
    definition = Definition(b"add", ctypes.cast(call, ctypes.c_void_p), 1, signature)
    make = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.py_object)
    return make(("PyCFunction_NewEx", ctypes.pythonapi))(ctypes.addressof(definition), (call, definition), "extension")


@program
def other_libraries_kernels():
    sys.modules["extension"] = extension = types.ModuleType("extension")
    extension.add = native_function(add_by_address, b"add(arg0: torch.Tensor, arg1: torch.Tensor) -> torch.Tensor")
    found = [doubled(evicted())]
    for add in (torch.ops.pretend.with_kernel, torch.ops.pretend.without_kernel, extension.add):
        source, target = evicted(), clean()
        found += [target, add(target, source)]
    push()
    return digest(*found)


@program
def saving_and_copying():
    model, saved = mlp(20), io.BytesIO()
    twin = copy.deepcopy(model)
    torch.save(model.state_dict(), saved)
    model.load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
    safetensors.torch.save_file(twin.state_dict(), "model.safetensors")
    return digest(*model.state_dict().values(), Path("model.safetensors").read_bytes())


@program
def reading_while_modes_are_off():
    numbers = [torch.tensor([*evicted()[:2]]), torch.tensor([*(torch.arange(COUNT)[5:7], push())[0]])]
    return str(evicted()), f"{evicted()[3]:.9f}", digest(*numbers)


@program
def methods_of_a_storage():
    filled, source, target, grown, shrunk = (evicted() for _ in range(5))
    filled.untyped_storage().fill_(3)
    target.untyped_storage().copy_(source.untyped_storage())
    grown.untyped_storage().resize_(2 * MIB)
    torch.cat([source, source], out=shrunk.resize_(0))
    push()
    longer = torch.empty(0).set_(evicted().untyped_storage(), 0, (COUNT + 99,))
    push()
    return digest(filled, target, grown, shrunk, longer[:COUNT]), source.untyped_storage()[77]


@program
def views_need_no_memory():
    tensor = evicted()
    views = [tensor.view(512, -1).t()[3:], tensor.as_strided((9, 9), (1, 500), 7), *tensor.chunk(2)]
    return tensor.untyped_storage().nbytes(), digest(*(view.contiguous() for view in views))


@program
def a_model_goes_to_the_card_and_back():
    with host():
        model = mlp(24)
    for tensor in (*model.parameters(), *model.buffers()):
        tensor.data = tensor.data.cuda() if cuda.CudaCard is not REAL_CARD else tensor.data
    return train(model), digest(*(weight.cpu() for weight in model.parameters()))


@program
def an_empty_tensor_larger_than_the_card():
    warm_up = torch.empty(64 * MIB, dtype=torch.float16)
    large = torch.empty(7 * COUNT).fill_(2)
    push()
    return warm_up.shape, digest(large)


@program
def threads_run_operations():
    tensors = [torch.randn(COUNT) for _ in range(24)]

    def work(own):
        for tensor in own * 3:
            tensor += tensor.sin()

    threads = [threading.Thread(target=work, args=[tensors[first::3]]) for first in range(3)]
    for act in (threading.Thread.start, threading.Thread.join):
        list(map(act, threads))
    return digest(*tensors)


@program
def sparse_gradients():
    table = nn.Embedding(2048, 256, sparse=True)
    return train(
        table, lambda model: (model(torch.randint(2048, (512,))), push())[0].square().sum(), torch.optim.SparseAdam
    )


@program
def double_backward_and_vmap():
    def loss(model):
        x = torch.randn(256, 512, requires_grad=True)
        return torch.autograd.grad(model(x).sin().sum(), x, create_graph=True)[0].square().sum()

    model = nn.Sequential(*(nn.Linear(512, 512) for _ in range(20)))
    found = torch.func.vmap(torch.func.grad(lambda x: model(x).sin().sum()))(torch.randn(64, 512))
    return train(mlp(), loss), digest(found)


@program
def lists_of_mixed_types_and_layouts():
    tensors = [torch.randn(512, 512, dtype=torch.bfloat16 if n % 3 else torch.float32) for n in range(40)]
    others = [tensor.t() * 2 for tensor in tensors]
    torch._foreach_addcmul_(tensors, others, others, value=0.3)
    return digest(*tensors, *torch._foreach_norm(tensors))


def steps_with(between, optimizer=torch.optim.AdamW, **options):
    """The step's arithmetic is put off, which nothing that follows it may notice."""
    model = mlp()
    stepper, found = optimizer(model.parameters(), 1e-2, **options), []
    for _ in range(3):
        model(torch.randn(64, 512)).square().mean().backward()
        stepper.step()
        found.append(between(model, stepper))
    return digest(*model.state_dict().values()), found


@program
def whatever_follows_a_step():
    def halve_rate(model, stepper):
        stepper.param_groups[0]["lr"] *= 0.5
        stepper.zero_grad(set_to_none=False)

    def reshape_and_peek(model, stepper):
        model[0].weight.data.t_()
        return float(floats_at(model[3].weight.data_ptr())[7])

    def predict(model, stepper):
        with torch.inference_mode(), torch.autocast("cpu"):
            return digest(model(torch.ones(2, 512)), stepper.state[model[0].weight]["exp_avg_sq"])

    found = [steps_with(halve_rate, fused=True), steps_with(reshape_and_peek), steps_with(predict, foreach=True)]
    others = [getattr(torch.optim, name) for name in ("RMSprop", "NAdam", "RAdam", "Adadelta", "Adamax")]
    return found + [steps_with(lambda model, stepper: stepper.step(), other, foreach=True) for other in others]


@program
def a_step_makes_a_graph_stale():
    model = mlp(16)
    loss = model(torch.ones(2, 512, requires_grad=True)).sum()
    loss.backward(retain_graph=True)
    torch.optim.SGD([model[-3].weight], 1, foreach=True).step()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    return digest(model[-3].weight)


REAL_CARD = cuda.CudaCard


@pytest.mark.parametrize("trap", PROGRAMS, ids=lambda function: function.__name__)
def test_pretend_card_gives_plain_bits(trap):
    plain = run(trap, threads=1)
    tight = run(trap, ram=RAM, vram=VRAM, threads=1, seed=PROGRAMS.index(trap) % 2)
    assert tight.value == plain.value
    assert tight.summary["reserved_peak"] <= VRAM < tight.summary["downloaded"]
    assert tight.summary["ram_peak"] <= RAM


WAITS = re.findall(
    r"^  (\w+),",
    (ROOT / "engine/offload/card/orders.h").read_text().split("enum class Wait")[1].split("};")[0],
    re.MULTILINE,
)


def with_every_wait(left_out, ram):
    """Returns the kinds of wait that were ordered, and its result."""
    card, wait, ordered = cuda.CudaCard(), lanes.Lanes.wait, set()

    def wait_or_not(self, lane, awaited, number, reason):
        ordered.add(WAITS[reason])
        if WAITS[reason] == left_out:
            card.wait = lambda *_: None
        wait(self, lane, awaited, number, reason)
        vars(card).pop("wait", None)

    if cuda.CudaCard is not REAL_CARD:
        lanes.Lanes.wait = wait_or_not
    large = [torch.randn(4 * COUNT) for _ in range(4)]
    for tensor in large * 2:
        tensor += 1
    small = [torch.ones(COUNT) for _ in range(12)]
    for tensor in reversed(small):  # Some have only just left.
        tensor.mul_(3)
    value = digest(*small, *large)
    del small, large, tensor
    small = [torch.ones(COUNT) for _ in range(12)][:6]
    total = sum(tensor.sum() for tensor in small)  # They are back before their downloads have ended.
    with host():  # It needs all the pinned memory.
        place = torch.zeros(ram // 4 - COUNT // 2).argmax()
    return ordered, value, digest(total, place)


# That one is needed only at rare moments of the disk's, so tests/engine/offload/card_pool_test.cpp stages it.
COMMON_WAITS = [wait for wait in WAITS if wait != "download_after_upload"]


@pytest.mark.parametrize("wait", COMMON_WAITS)
def test_pretend_card_fails_without_a_wait(wait):
    ram = RAM if wait == "disk_after_copies" else 6 * RAM  # Otherwise the disk's waits might make up for it.
    plain = run(with_every_wait, None, ram).value
    whole = run(with_every_wait, None, ram, ram=ram, vram=VRAM).value
    assert (wait in whole[0], whole[1:], len(COMMON_WAITS)) == (True, plain[1:], 7)
    with contextlib.suppress(pretend_card.Race):
        assert run(with_every_wait, wait, ram, ram=ram, vram=VRAM).value[1:] != plain[1:]


def large_on_both_sides():
    model = nn.Sequential(*(nn.Linear(1024, 1024) for _ in range(24)))
    value = train(model, lambda model: model(torch.randn(8, 1024)).square().mean())
    with host():
        product = torch.randn(7168, 4096) @ torch.randn(4096, 8)  # It needs memory that is pinned by now.
    return value, digest(product, model(torch.ones(1, 1024)))


def test_pretend_card_shares_ram_between_pinned_memory_and_the_cpu():
    ram, vram = 128 * MIB, 24 * MIB
    tight = run(large_on_both_sides, ram=ram, vram=vram, measures=True)
    assert tight.value == run(large_on_both_sides).value
    assert ram / 2 < tight.summary["pinned_peak"] <= tight.summary["ram_peak"] <= ram
    assert tight.growth <= ram + vram + ALLOWANCE  # The pretend card is in RAM too.


def large_transfer():
    with host():
        table = torch.randn(4096, 1024)
    there = table.cuda() if cuda.CudaCard is not REAL_CARD else table
    return digest((there + 1).cpu())


def test_pretend_card_takes_a_tensor_larger_than_ram():
    tight = run(large_transfer, ram=RAM, vram=48 * MIB)
    assert (tight.value, tight.summary["ram_peak"] <= RAM) == (run(large_transfer).value, True)


def close_and_go_on(memory):
    card = pretend_card.install(pretend_card.PretendCard(memory=memory))
    original = torch.Tensor.data_ptr
    with sw.offload(ram=RAM, vram=VRAM, scratch=".", trace="trace.json"):
        tensors = [torch.full((COUNT,), float(value)) for value in range(40)]
        with sw.offload(ram=2 * RAM, vram=VRAM // 2, scratch=".") as second:
            tensors[0] += 100
            model = mlp(2)
            train(model)
    total = sum(float(tensor[-1]) for tensor in tensors)
    return total, torch.Tensor.data_ptr is original, sum(card.pinned.values()) > 0, second.summary()["vram_budget"]


@pytest.mark.parametrize(("memory", "fits"), [(128 * MIB, True), (24 * MIB, False)])
def test_pretend_card_gets_its_tensors_back_at_the_close_or_is_served_on(memory, fits):
    assert run(close_and_go_on, memory).value == (880, fits, not fits, VRAM // 2)
    assert "spill" in {event["name"] for event in json.loads(Path("trace.json").read_text())["traceEvents"]}


def stepped_weights(**settings):
    weights = [nn.Parameter(torch.randn(COUNT)) for _ in range(16)]
    for weight in weights:
        weight.grad = torch.randn(COUNT)
    return weights, torch.optim.AdamW(weights, **settings)


def save_wide_model():
    import transformers

    sizes = {"vocab_size": 1000, "hidden_size": 512, "intermediate_size": 1408, "num_hidden_layers": 2}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(num_attention_heads=4, **sizes))
    model.save_pretrained("saved")
    look = eval("lambda tensors: {tensor.data_ptr() for tensor in tensors}", {"__name__": "torch.serialization"})
    return len(look(model.parameters())), Path("saved/model.safetensors").read_bytes()


def step_in_inference_mode():
    weights, stepper = stepped_weights()
    for mode in (contextlib.nullcontext, torch.inference_mode):
        with mode():
            stepper.step()
    return repr(weights[0]), list(map(digest, weights))


def versions_after_a_fused_step():
    weights, stepper = stepped_weights(fused=True)
    stepper.step()
    return weights[0]._version, weights[0].grad._version, list(map(digest, weights))


def probe_for_an_interface():
    weights, _ = stepped_weights()
    return [hasattr(weight, "__cuda_array_interface__") for weight in weights], list(map(digest, weights))


@pytest.mark.parametrize(
    "function", [save_wide_model, step_in_inference_mode, versions_after_a_fused_step, probe_for_an_interface]
)
def test_pretend_card_serves_what_surrounds_training(function):
    assert run(function, ram=2 * RAM, vram=VRAM).value == run(function).value


def find_places(method):
    weights, _ = stepped_weights()
    return getattr(weights[-1].detach().view(512, -1), method)().shape


@pytest.mark.parametrize("method", ["nonzero", "to_sparse"])
def test_pretend_card_makes_room_for_a_result_whose_size_depends_on_the_data(method):
    assert run(find_places, method, ram=2 * RAM, vram=VRAM).summary["reserved_peak"] <= VRAM


def fail_in_a_step():
    weights, stepper = stepped_weights()
    with contextlib.suppress(ZeroDivisionError):
        stepper.step(lambda: 1 / 0)
    with torch.no_grad():
        operand = torch.randn(COUNT)
        watch, product = weakref.ref(operand.untyped_storage()), operand * 2
        del operand
    has_gone = watch() is None

    errors = []
    for call in (
        lambda: stepper.step(torch.no_grad()(lambda: weights[0].div_(product, rounding_mode="?"))),
        weights[0].sum,
        weights[0].sum,
    ):
        try:
            call()
        except RuntimeError as error:
            errors.append(str(error))
    return has_gone, len(errors), "rounding_mode" in errors[0]


def test_pretend_card_goes_on_after_a_step_has_raised():
    assert run(fail_in_a_step, ram=2 * RAM, vram=VRAM).value == (True, 1, True)


def fill_the_disk():
    """Returns what was raised, and whether every tensor is whole."""
    tensors, limits = [], resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4 * MIB, limits[1]))
    with pytest.raises(sw.Error) as raised:
        for value in range(64):
            tensors.append(torch.full((COUNT,), float(value)))
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    push()
    return str(raised.value), all(tensor.unique().tolist() == [value] for value, tensor in enumerate(tensors))


def test_pretend_card_loses_nothing_to_a_full_disk():
    raised, is_whole = run(fill_the_disk, ram=RAM, vram=VRAM).value
    assert ("free some space" in raised, is_whole, os.listdir()) == (True, True, [])


def interrupt_after(count):
    """Python runs a signal's handler as a function starts or a call returns. This does so at one such place of ours.
    A real launch is a single call, so there is no such place within a pretend one."""
    launches = 0

    def profile(frame, event, _):
        nonlocal count, launches
        if frame.f_code is Kernels.__torch_dispatch__.__code__ and event in ("call", "return"):
            launches += 1 if event == "call" else -1
            return
        where = frame.f_back if event == "return" else frame
        is_ours = not launches and event != "c_call" and where and "spillway/_offload" in where.f_code.co_filename
        if is_ours and not (count := count - 1):
            raise KeyboardInterrupt

    sys.setprofile(profile)


def interrupt_everywhere():
    """The steps are put off, and run in the loop that is interrupted."""
    weights = [nn.Parameter(torch.zeros(COUNT)) for _ in range(16)]
    stepper, interrupts = torch.optim.SGD(weights, 1, foreach=False), 0
    for step in range(1, 25):
        for weight in weights:
            weight.grad = torch.full_like(weight, -1)
        stepper.step()
        for weight in weights * 3:
            try:
                interrupt_after(1 + interrupts * 37 % 601)
                weight.detach().sum()
            except KeyboardInterrupt:
                interrupts += 1
            sys.setprofile(None)
        assert {value for weight in weights for value in weight.detach().unique().tolist()} == {step}
    return interrupts


def test_pretend_card_loses_nothing_to_ctrl_c():
    assert run(interrupt_everywhere, ram=RAM, vram=VRAM).value > 100


def unservable(what):
    if what == "CUDA graphs":
        torch.cuda.graph.__enter__(None)
    elif what == "other processes share":
        torch.ones(COUNT).untyped_storage()._share_cuda_()
    elif what == "aten::mm of":
        torch.randn(2048, 1024) @ torch.randn(1024, 1024)
    else:
        kernel = eval("lambda tensors: [tensor.data_ptr() for tensor in tensors]", {"__name__": "triton.runtime"})
        kernel([torch.ones(COUNT) for _ in range(14)])


@pytest.mark.parametrize("what", ["CUDA graphs", "other processes share", "aten::mm of", "whose address is taken"])
def test_pretend_card_refuses_by_name(what):
    with pytest.raises(sw.InputError, match=what):
        run(unservable, what, ram=RAM, vram=VRAM)


def test_a_second_card_is_left_alone_unless_vram_is_given():
    card = REAL_CARD()
    assert [card.receives([], torch.device("cuda", index)) for index in (1, 0, 1)] == [True, False, True]
    card.refuses_others = True
    with pytest.raises(sw.InputError, match="cuda:1 and cuda:0"):
        card.receives([], torch.device("cuda", 0))


def test_the_pretend_card_has_the_primitives_of_the_real_one():
    def public(kind):
        return {
            name: value.__code__.co_argcount for name, value in vars(kind).items() if name[0] != "_" and callable(value)
        }

    pretended = {
        name: value.__code__.co_argcount
        for name, value in vars(pretend_card.PretendCard).items()
        if name in public(REAL_CARD)
    }
    assert pretended == public(REAL_CARD)
