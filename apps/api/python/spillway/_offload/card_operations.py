"""How each kind of operation runs where it touches the card."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.utils._pytree import tree_leaves

from .card import CardTier, Uses
from .dispatch_keys import is_tracing
from .operators import REACH, Arguments, Keywords, Operator, results_in, subject_of
from .sizes import card_workspace_bytes, on_meta, result_bytes
from .storages import BLANK, PARAMETER, SMALL_BYTES, UNUSED, WRITTEN, storages_of

_COUNT = Operator(torch.ops.aten.count_nonzero.default)


def storages_on(tier: CardTier, tensors: list[Any]) -> list[Any]:
    holds = tier.card.holds
    return [storage for tensor in tensors if holds(tensor) for storage in storages_of(tensor) if holds(storage)]


def note_parameter(tier: CardTier, parameter: Any) -> None:
    for mark in filter(None, map(tier.storages.mark, storages_on(tier, [parameter]))):
        mark.flags |= PARAMETER


def _count_nonzero(tier: CardTier, mask: Any) -> int:
    """The operations that ask wait for this number themselves. Masks in RAM are left to that tier."""
    return int(run_on_card(tier, _COUNT, (mask,), {}, lambda _: _COUNT.call(mask))) if tier.card.holds(mask) else 0


def run_on_card(
    tier: CardTier, operator: Operator, arguments: Arguments, keywords: Keywords, run: Callable[[int], Any]
) -> Any:
    """`run` sees to the tensors in RAM and calls the kernel. It is told how many bytes the results take there."""
    named = operator.tensors_in(arguments, keywords)
    tensors = [tensor for tensor, _ in named]
    is_plain = all(tensor.layout is torch.strided and not tensor.is_nested for tensor in tensors)
    uses: Uses = []
    for tensor, is_written in named if operator.reads_first else named[1:]:
        # Other libraries' schemas seldom say what is written, and on the card no checksum would show it.
        flags = WRITTEN if is_written or not operator.is_aten else 0
        for storage in storages_on(tier, [tensor]):
            if storage.nbytes() >= SMALL_BYTES or tier.storages.known(storage):
                uses.append((storage, flags))
                if type(tensor) is Parameter and (mark := tier.storages.mark(storage)):
                    mark.flags |= PARAMETER
    largest = max((storage.nbytes() for storage, _ in uses), default=0)
    made = result_bytes(operator, arguments, keywords, tensors) if is_plain else largest
    made_there = made if tier.card.receives(tensors, keywords.get("device")) else 0
    is_large = is_plain and made_there + largest >= 1 << 20
    count = partial(_count_nonzero, tier)
    workspace = card_workspace_bytes(operator, arguments, keywords, tensors, made_there, count) if is_large else 0
    tier.begin(operator, uses, made_there, workspace, partial(subject_of, operator, tensors))
    result = tier.run_holding(uses, partial(run, made - made_there))  # Kernels in Python ask for addresses.
    results = storages_on(tier, results_in(result)) if operator.makes or operator.may_resize else []
    tier.end(results, 0, len(named))
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        tier.note_activations(results)
    if operator.name == "_cudnn_rnn_flatten_weight":  # cuDNN's layers find their weights in it by comparing addresses.
        tier.loans.for_life.update(mark.number for mark in map(tier.storages.known, results) if mark)
    return result


def make_empty(tier: CardTier, operator: Operator, arguments: Arguments, keywords: Keywords) -> Any:
    """transformers asks for one as large as the whole model and never uses it, so a large one gets no memory yet."""
    tensors = [tensor for tensor, _ in operator.tensors_in(arguments, keywords)]
    layouts = {keywords.get("layout") or torch.strided, *(None if one.is_nested else one.layout for one in tensors)}
    made = result_bytes(operator, arguments, keywords, tensors) if layouts == {torch.strided} else 0
    is_real = all(map(is_plain_tensor, tensors)) and not is_tracing()
    if tier.can_be_absent(made) and operator.makes and is_real:
        return tier.make_absent(on_meta(operator, arguments, keywords), keywords.get("device") or tensors[0].device)
    tier.begin(operator, [], made, 0, lambda: operator.title)
    result = operator.call(*arguments, **keywords)
    tier.end(storages_on(tier, [result]), BLANK if layouts == {torch.strided} else 0)
    return result


def adopt(tier: CardTier, operator: Operator, arguments: Arguments, keywords: Keywords) -> Any:
    """`set_` with a shape makes a storage longer if it must."""
    source = arguments[1] if len(arguments) > 2 else None
    given = storages_on(tier, [source]) if isinstance(source, Tensor) else [] if source is None else [source]
    tier.begin(REACH, [(storage, WRITTEN) for storage in given if tier.storages.known(storage)], 0)
    result = operator.call(*arguments, **keywords)
    tier.end(storages_on(tier, [result]), UNUSED)
    return result


def run_unseen(tier: CardTier, name: str, call: Callable[[], Any], given: Any, flags: int = WRITTEN) -> Any:
    """For code that reaches the tensors and storages among `given` by their addresses, and may make more."""

    def storages_in(values: Any) -> list[Any]:
        leaves = tree_leaves(values)
        found = [leaf for leaf in leaves if isinstance(leaf, torch.UntypedStorage) and tier.card.holds(leaf)]
        return found + storages_on(tier, [leaf for leaf in leaves if is_plain_tensor(leaf)])

    uses = [(storage, flags) for storage in storages_in(given)]
    if not uses:
        return call()
    tier.begin(REACH, uses, 0, 0, lambda: name)
    result = tier.run_holding(uses, call)
    tier.end(storages_in((result, given)), UNUSED)
    return result


def is_plain_tensor(value: Any) -> bool:
    """Whether it is a tensor with memory of its own, and not one that stands for others."""
    return (
        isinstance(value, Tensor)
        and type(value).__torch_dispatch__ is torch._C._disabled_torch_dispatch_impl
        and not torch._C._functorch.is_functorch_wrapped_tensor(value)
    )
