"""An optimizer's step moves every weight and its state over the link, and computes next to nothing. So its arithmetic
is put off until each weight is next used, when those moves can overlap the forward pass. The kernels and their operands
are the same, and so are the bits.
"""

import operator as builtin_operators
import sys
import weakref
from collections import deque
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack
from torch.utils._pytree import tree_map_only

from .card import CardTier
from .card_operations import run_on_card
from .lists import is_uniform
from .operators import Arguments, Keywords, Kind, Operator, results_in
from .storages import SMALL_BYTES, Mark

# Each result is like the first operand, and nothing is random.
_ARITHMETIC = {"add", "sub", "mul", "div", "addcmul", "addcdiv", "lerp", "sqrt", "rsqrt", "reciprocal", "neg", "sign"}
_ARITHMETIC |= {"abs", "pow", "maximum", "minimum", "clamp_min", "clamp_max"}
_FUSED = {"_fused_adam_", "_fused_adamw_", "_fused_sgd_"}
_LONGEST_CHAIN = 64
_COPY = Operator(torch.ops.aten.copy_.default)
_call = builtin_operators.methodcaller("__call__")


class _Step(NamedTuple):
    operator: Operator
    arguments: Arguments
    keywords: Keywords
    results: list[Any]  # They have no memory yet.


class _Chain:
    """Steps that share storages, in order."""

    def __init__(self, optimizer: Any) -> None:
        self.optimizer = optimizer
        self.steps: deque[_Step] = deque()
        self.numbers: set[int] = set()


class Postponed:
    """Every use of a storage that is moved passes through the tier, which first has its chain run."""

    def __init__(self, mode: Any, tier: CardTier) -> None:
        self._mode, self._tier = mode, tier
        self.optimizer: Any = None  # A weak reference to the one that is stepping.
        self._stepping: Any = None  # The code that calls the hooks of a step.
        self._chains: dict[int, _Chain] = {}  # By the storages' numbers.
        self._has_orphans = self._is_running = False
        tier.before_use = self.run_for

    def begin_step(self, optimizer: Any, *arguments: object) -> None:
        self._stepping = sys._getframe(1).f_code
        with self._mode.lock:
            self._run_all([chain for chain in self._chains.values() if chain.optimizer() is optimizer])
            self.optimizer = weakref.ref(optimizer, lambda _: setattr(self, "_has_orphans", True))

    def end_step(self, *arguments: object) -> None:
        self.optimizer = None

    def _is_in_step(self) -> bool:
        """A step that raises calls no hook."""
        frame: Any = sys._getframe()
        while frame and frame.f_code is not self._stepping:
            frame = frame.f_back
        return frame is not None

    def least_bytes(self) -> int:
        """A smaller weight costs the link too little."""
        return max(self._tier.vram // 1024, SMALL_BYTES)

    def takes(self, operator: Operator, arguments: Arguments, named: list[tuple[Any, bool]]) -> bool:
        if self.optimizer is None or not named or not self._tier.pinned_bytes() or torch.is_grad_enabled():
            return False
        if torch.is_inference_mode_enabled() or not self._is_in_step():
            return False
        is_fused = operator.name in _FUSED
        if operator.may_resize or not (is_fused or operator.name.removeprefix("_foreach_").strip("_") in _ARITHMETIC):
            return False
        if self._tier.is_holding() or isinstance(arguments[0], int | float) or complex in map(type, arguments):
            return False
        if operator.kind is Kind.LISTS and not is_fused and not is_uniform(arguments):
            return False
        first, held = named[0][0], self._tier.held()

        def can_wait(tensor: Any, is_written: bool) -> bool:
            if type(tensor) not in (Tensor, torch.nn.Parameter) or tensor.layout is not torch.strided:
                return False
            if tensor.is_inference():
                return False
            if not tensor.ndim:
                is_number = tensor.untyped_storage().nbytes() < SMALL_BYTES and not tensor.is_complex()
                return is_number and not is_written and tensor is not first
            is_like = tensor.dtype == first.dtype and (operator.kind is Kind.LISTS or tensor.shape == first.shape)
            is_plain = is_like and tensor.is_contiguous() and tensor.is_floating_point() and not tensor.is_neg()
            is_large = is_plain and tensor.nbytes >= self.least_bytes() and self._tier.card.holds(tensor)
            mark = self._tier.storages.mark(tensor.untyped_storage()) if is_large else None
            return mark is not None and mark.number not in held

        return not first.is_nested and all(can_wait(tensor, is_written) for tensor, is_written in named)

    def add(self, operator: Operator, arguments: Arguments, keywords: Keywords, named: list[tuple[Any, bool]]) -> Any:
        """Returns what the operation would."""
        is_list = operator.kind is Kind.LISTS
        models = [] if not operator.makes else arguments[0] if is_list else [named[0][0]]
        results = [self._tier.make_absent(model, model.device) for model in models]
        for tensor, is_written in named:
            if is_written and is_list and operator.name not in _FUSED:  # Its kernel would have done this.
                torch.autograd.graph.increment_version(tensor)
        # The program may reshape a tensor in place, or change a single number, before the step runs.
        kept = tree_map_only(Tensor, lambda t: t.data if t.ndim else t.clone(), (arguments, keywords, results))
        tensors = [tensor for tensor, _ in named if tensor.ndim] + results
        marks = [self._tier.storages.known(tensor.untyped_storage()) for tensor in tensors]
        chain = _Chain(self.optimizer)
        chain.numbers = {mark.number for mark in marks if mark}
        for earlier in dict.fromkeys(filter(None, map(self._chains.get, sorted(chain.numbers)))):
            chain.steps += earlier.steps
            chain.numbers |= earlier.numbers
        chain.steps.append(_Step(operator, *kept))
        self._chains.update(dict.fromkeys(chain.numbers, chain))
        if len(chain.steps) > _LONGEST_CHAIN:
            self._run_all([chain])
        if not operator.makes:
            return None if is_list else arguments[0]
        return results if is_list else results[0]

    def run_for(self, marks: list[Mark | None]) -> None:
        if self._chains and not self._is_running:
            chains = [self._chains.get(mark.number) for mark in marks if mark]
            if self._has_orphans:
                self._has_orphans = False
                chains += [chain for chain in self._chains.values() if chain.optimizer() is None]
            self._run_all(list(filter(None, chains)))

    def _run_all(self, chains: list[_Chain]) -> None:
        """As within the mode, whatever the program has turned on since the step."""
        if not chains:
            return
        above = []
        try:
            self._is_running = True
            while self._mode in _get_current_dispatch_mode_stack():
                above.append(torch._C._pop_torch_dispatch_stack(None))
            with (
                torch.no_grad(),
                torch._C._DisableAutocast(),
                torch._C._DisableFuncTorch(),
                torch._C.DisableTorchFunction(),
            ):
                for chain in dict.fromkeys(chains):
                    while chain.steps:
                        self._run_next(chain.steps)
                    for number in chain.numbers:
                        self._chains.pop(number, None)
        finally:
            self._is_running = False
            for mode in reversed(above):
                torch._C._push_on_torch_dispatch_stack(mode)

    def _run_next(self, steps: deque[_Step]) -> None:
        operator, arguments, keywords, results = steps[0]
        kernel = partial(operator.call, *arguments, **keywords)

        def launch(_: int) -> Any:
            try:
                # No Python runs between the two calls, so Ctrl-C can neither lose the step nor have it run twice.
                return kernel() if results else list(map(_call, (kernel, steps.popleft)))
            except RuntimeError as error:
                if not isinstance(error, torch.cuda.OutOfMemoryError):
                    steps.clear()  # It would fail again, and in plain PyTorch nothing would have followed it.
                raise

        made = results_in(run_on_card(self._tier, operator, arguments, keywords, launch))
        if not results:
            return
        for pair in zip(results, made, strict=True):
            run_on_card(self._tier, _COPY, pair, {}, partial(lambda pair, _: _COPY.call(*pair), pair))
        steps.popleft()
