"""What the tests of spillway.offload import once, before they fork."""

import contextlib
import gc

import torch

torch.compile(lambda x: x + 1, backend="eager")(torch.ones(1))  # It imports hundreds of modules.

with contextlib.suppress(ImportError):
    import peft  # noqa: F401
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for name in ("Trainer", "BertModel", "AlbertModel", "ViTModel", "GPT2Model", "T5Model", "LlamaModel"):
        getattr(transformers, name)
gc.freeze()
