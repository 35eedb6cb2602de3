"""Small language models of every family, and rows of tokens for them."""

import numpy as np
import torch
import transformers

GPT2 = {"vocab_size": 203, "n_embd": 36, "n_layer": 2, "n_head": 3, "n_positions": 30, "initializer_range": 0.1}
GPT2 |= {"embd_pdrop": 0, "attn_pdrop": 0, "resid_pdrop": 0, "bos_token_id": 0, "eos_token_id": 0}
LLAMA = {"vocab_size": 203, "hidden_size": 48, "intermediate_size": 70, "num_hidden_layers": 2}
LLAMA |= {"num_attention_heads": 6, "num_key_value_heads": 2, "initializer_range": 0.1}
LLAMA3_ROPE = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LLAMA3_ROPE |= {"original_max_position_embeddings": 64}
MODELS = {
    "gpt2": ("gpt2", GPT2),
    "gpt2 untied": ("gpt2", GPT2 | {"tie_word_embeddings": False, "scale_attn_by_inverse_layer_idx": True}),
    "gpt2 exact gelu": ("gpt2", GPT2 | {"activation_function": "gelu", "n_inner": 50}),
    "llama": ("llama", LLAMA | {"pad_token_id": 3, "rope_scaling": {"rope_type": "linear", "factor": 2.0}}),
    "llama 3": ("llama", LLAMA | {"tie_word_embeddings": True, "head_dim": 12, "rope_scaling": LLAMA3_ROPE}),
    "llama biased": ("llama", LLAMA | {"attention_bias": True, "mlp_bias": True, "rope_theta": 500.0}),
    "mistral": ("mistral", LLAMA),
    "mistral windowed": ("mistral", LLAMA | {"sliding_window": 5}),
    "qwen2": ("qwen2", LLAMA),
    "qwen3": ("qwen3", LLAMA | {"head_dim": 12, "tie_word_embeddings": True}),
    "qwen3 biased": ("qwen3", LLAMA | {"head_dim": 40, "attention_bias": True}),
}


def load(folder):
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True
    )
    assert not any(report.values())
    return model


def save_model(name, dtype=torch.float32, **saving):
    torch.manual_seed(0)
    family, settings = MODELS[name]
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(family, **settings))
    for weights in model.parameters():
        weights.data += 0.05 * torch.randn_like(weights)  # So that biases and gains matter.
    model.to(dtype).save_pretrained("model", **saving)


def save_rows(path="rows.npz", count=12, width=29, seed=0):
    """Each has a prompt, an answer with a gap in it, and padding. It returns them as transformers takes them."""
    generator = np.random.default_rng(seed)
    ids = generator.integers(4, 203, (count, width))
    lengths = generator.integers(4, width + 1, (count, 1))
    lengths[1] = width
    places = np.arange(width)
    ids[places >= lengths] = 3
    labels = np.where((places >= lengths // 3) & (places < lengths) & (places != lengths // 2), ids, -100)
    np.savez(path, input_ids=ids, labels=labels)
    rows = {"input_ids": ids, "labels": labels, "attention_mask": places < lengths}
    return {name: torch.from_numpy(array) for name, array in rows.items()}


def train_in_pytorch(model, rows, batch, steps, optimizer):
    losses = []
    for step in range(steps):
        optimizer.zero_grad()
        loss = model(**{name: array[step * batch : (step + 1) * batch] for name, array in rows.items()}).loss
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses
