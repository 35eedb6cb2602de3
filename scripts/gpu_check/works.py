"""Every job of the check, at the full size for a card and at a small one for a slow device or a rehearsal."""

from __future__ import annotations

from dataclasses import dataclass, replace

from jobs import Classifier, Job, LanguageModel, Product, Simulation


@dataclass(frozen=True)
class Work:
    title: str
    job: Job
    vram: str = ""  # Empty for the whole card.


@dataclass(frozen=True)
class Sizes:
    table: dict[str, Work]
    two_budgets: dict[str, Work]  # They name a tile, so that it fits the budget whatever the card would get.
    large_model: Work
    large_grids: dict[str, Work]
    paged: dict[str, Work]  # For a card that is nearly full.
    product: Product


GPT2 = {"model_type": "gpt2", "vocab_size": 50257}
LLAMA = {
    "model_type": "llama",
    "vocab_size": 32000,
    "hidden_size": 2048,
    "intermediate_size": 5632,
    "num_hidden_layers": 22,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
}
SMALL_GPT2 = {**GPT2, "vocab_size": 256, "n_embd": 64, "n_head": 2, "n_layer": 1, "bos_token_id": 0, "eos_token_id": 0}
SMALL_LLAMA = {
    **LLAMA,
    "vocab_size": 256,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
}

TINY_GPT2 = LanguageModel(2, 2, config=SMALL_GPT2, context=16)
TINY_LLAMA = LanguageModel(2, 2, "bf16", config=SMALL_LLAMA, context=16)
TINY_CONVNET = Classifier(8, 2, model="conv 8 3, batchnorm, relu, maxpool 2, flatten, linear 10", sample=(3, 16, 16))
TINY_HEAT = Simulation("heat", "32x32x32", 4)
TINY_ATMOSPHERE = Simulation("thermal", "16x32x16", 2)
TINY_STORM = Simulation("supercell", "8x8x8", 2)


def mlp(width: int, layers: int, batch: int, steps: int, tile: str = "") -> Classifier:
    return Classifier(batch, steps, tile=tile, model="mlp:" + ",".join([str(width)] * layers))


def smooth_mlp(width: int, layers: int, batch: int, tile: str) -> Classifier:
    """Two devices round differently, and both ReLU's kink and Adam's usual epsilon would magnify that."""
    model = f"linear {width}, tanh, " * layers + "linear 10"
    return Classifier(batch, 3, tile=tile, learning_rate=1e-3, epsilon=1e-4, model=model)


def table(
    mnist: Classifier,
    gpt2: tuple[str, LanguageModel],
    resnet: Classifier,
    llama: tuple[str, LanguageModel],
    llama_vram: str,
    heat: Simulation,
    atmosphere: Simulation,
    storm: Simulation,
) -> dict[str, Work]:
    """The rows come in order of value, since the last ones may find no time left."""

    def language_row(name: str, job: LanguageModel, precision: str) -> Work:
        return Work(f"{name}, {job.batch} x {job.context} tokens, {precision}", replace(job, precision=precision))

    def resnet_row(precision: str) -> Work:
        title = f"ResNet-18, {resnet.batch} x {resnet.sample[-1]}², {precision}"
        return Work(title, replace(resnet, precision=precision))

    whole_llama = language_row(*llama, "bf16")
    return {
        "mlp": Work(f"`{mnist.model}` on MNIST's shape, batch {mnist.batch}, f32", mnist),
        "gpt2-bf16": language_row(*gpt2, "bf16"),
        "gpt2-f32": language_row(*gpt2, "f32"),
        "resnet-bf16": resnet_row("bf16"),
        "resnet-f32": resnet_row("f32"),
        "heat": Work(f"`heat`, {heat.grid}", heat),
        "atmosphere": Work(f"3D atmosphere, {atmosphere.grid}", atmosphere),
        "storm": Work(f"`supercell`, {storm.grid}", storm),
        "llama-scarce": Work(f"{whole_llama.title}, `--vram {llama_vram}`", whole_llama.job, llama_vram),
        "llama": whole_llama,
        "gpt2-tf32": language_row(*gpt2, "tf32"),
        "resnet-tf32": resnet_row("tf32"),
    }


def resnet18(batch: int, side: int, steps: int, tile: str = "") -> Classifier:
    return Classifier(batch, steps, tile=tile, model="resnet18", sample=(3, side, side), classes=1000)


FULL = Sizes(
    table=table(
        mnist=Classifier(64, 937, model="mlp:128,64"),
        gpt2=("GPT-2", LanguageModel(4, 16, config=GPT2)),
        resnet=resnet18(32, 224, 24),
        llama=("Llama 1.1B", LanguageModel(4, 7, config=LLAMA)),
        llama_vram="8G",
        heat=Simulation("heat", "512x512x512", 256),
        atmosphere=Simulation("thermal", "256x2048x128", 48),
        storm=Simulation("supercell", "672x672x80", 24),
    ),
    two_budgets={
        "mlp": Work("5 layers of 4096", mlp(4096, 5, 1024, 6, "8MiB"), "192MiB"),
        "convnet": Work("ResNet-18", resnet18(32, 224, 4, "8MiB"), "512MiB"),
        "gpt2": Work("GPT-2", LanguageModel(2, 3, tile="8MiB", config=GPT2), "512MiB"),
    },
    large_model=Work("4 layers of 2048", smooth_mlp(2048, 4, 256, "2MiB"), "128MiB"),
    large_grids={
        "heat": Work("`heat`, 256x256x768", Simulation("heat", "256x256x768", 12), "128MiB"),
        "atmosphere": Work("3D atmosphere, 128x1024x64", Simulation("thermal", "128x1024x64", 4), "128MiB"),
        "storm": Work("`supercell`, 336x672x40", Simulation("supercell", "336x672x40", 4), "128MiB"),
    },
    paged={
        "mlp": Work("8 layers of 4096, batch 1024", mlp(4096, 8, 1024, 5)),
        "gpt2": Work("GPT-2, 2 x 512 tokens", LanguageModel(2, 4, config=GPT2, context=512)),
        "atmosphere": Work("3D atmosphere, 256x2048x128", Simulation("thermal", "256x2048x128", 12)),
        "sphere": Work("Shallow water, 11520x5760", Simulation("williamson6", "11520x5760", 24)),
        "product": Work("8192³ product", Product(8192)),
    },
    product=Product(8192),
)

SMALL = Sizes(
    table=table(
        mnist=Classifier(64, 8, model="mlp:128,64"),
        gpt2=("GPT-2 with 1 small block", TINY_GPT2),
        resnet=resnet18(2, 32, 2),
        llama=("Llama with 1 small block", TINY_LLAMA),
        llama_vram="64M",
        heat=TINY_HEAT,
        atmosphere=TINY_ATMOSPHERE,
        storm=TINY_STORM,
    ),
    two_budgets={
        "mlp": Work("2 layers of 1024", mlp(1024, 2, 8, 2, "512KiB"), "16MiB"),
        "convnet": Work("A convolution", replace(TINY_CONVNET, tile="512KiB"), "16MiB"),
        "gpt2": Work("GPT-2 with 1 small block", replace(TINY_GPT2, tile="512KiB"), "16MiB"),
    },
    large_model=Work("2 layers of 1024", smooth_mlp(1024, 2, 8, "512KiB"), "16MiB"),
    large_grids={"heat": Work("`heat`, 64x64x1088", Simulation("heat", "64x64x1088", 2), "16MiB")},
    paged={"mlp": Work("2 layers of 64", mlp(64, 2, 8, 2)), "product": Work("64³ product", Product(64))},
    product=Product(64),
)

# The sanitizer slows kernels down many times, so these are small on every card. Each has the tool to run it under.
SANITIZED = [
    ("memcheck", Work("GPT-2 in bf16", replace(TINY_GPT2, precision="bf16"))),
    ("memcheck", Work("a convolution", TINY_CONVNET)),
    ("memcheck", Work("the atmosphere", TINY_ATMOSPHERE)),
    ("memcheck", Work("a storm", TINY_STORM)),
    ("memcheck", Work("a model larger than --vram", mlp(2048, 2, 8, 2, "1MiB"), "64MiB")),
    ("racecheck", Work("Llama in bf16", TINY_LLAMA)),
    ("racecheck", Work("the atmosphere", TINY_ATMOSPHERE)),
]
