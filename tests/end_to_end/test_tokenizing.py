"""The script that turns text and JSON Lines into token ids."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT

tokenizers = pytest.importorskip("tokenizers")
transformers = pytest.importorskip("transformers")

TURN = "<turn>{{ m.role }}\n{{ m.content }}<end>\n"
ASK = "{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
TEMPLATES = {
    "turns": "{% for m in messages %}" + TURN + "{% endfor %}" + ASK,
    # The last answer is written in another way, as Qwen3's is.
    "thinking": "{% for m in messages %}"
    + TURN.replace("{{ m.content", "{% if loop.last and m.role == 'assistant' %}<think></think>{% endif %}{{ m.content")
    + "{% endfor %}"
    + ASK,
    # The question that an answer would follow is written in another way, as Mistral's and DeepSeek's are.
    "changing": "{% for m in messages %}{% if loop.last and m.role == 'user' %}Be brief.{% endif %}"
    + TURN
    + "{% endfor %}"
    + ASK
    + "{% if add_generation_prompt %}Yes{% endif %}",
    "always asking": "{% for m in messages %}" + TURN + "{% endfor %}{{ '<turn>assistant\n' }}",
    "brackets": "{% for m in messages %}{% if m.role == 'user' %}[Q] {{ m.content }} [A]"
    "{% else %} {{ m.content }}<end>{% endif %}{% endfor %}",
}
CHAT = [
    {"role": ["user", "assistant"][place % 2], "content": text}
    for place, text in enumerate(["Yes", "Yes", "Größe?", "Two  words"])
]


def save_tokenizer(template=None):
    trained = tokenizers.ByteLevelBPETokenizer()
    trained.train_from_iterator([(ROOT / "README.md").read_text()], vocab_size=500, special_tokens=["<end>", "<turn>"])
    trained.save("tokenizer.json")
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file="tokenizer.json", eos_token="<end>", chat_template=TEMPLATES.get(template)
    )
    tokenizer.save_pretrained("model")
    return tokenizer


@pytest.fixture
def tokenize(spillway, monkeypatch):
    def run(samples, *options, encoding="utf-8", ending="\n"):
        lines = [sample if isinstance(sample, str) else json.dumps(sample, ensure_ascii=False) for sample in samples]
        Path("samples.jsonl").write_bytes(ending.join(lines).encode(encoding))
        monkeypatch.setattr(sys, "argv", ["", "model", "samples.jsonl", "--out", "rows.npz", "--force", *options])
        runpy.run_path(str(ROOT / "datasets/tokenize_text.py"), run_name="__main__")
        with np.load("rows.npz") as rows:
            return rows["input_ids"], rows["labels"]

    return run


def answers_in(tokenizer, labels):
    return [tokenizer.decode(row[row != -100]) for row in labels]


@pytest.mark.parametrize(
    ("template", "answers"),
    [
        *((name, "Yes<end>Two  words<end>") for name in ("turns", "changing", "always asking")),
        ("thinking", "Yes<end><think></think>Two  words<end>"),
        ("brackets", " Yes<end> Two  words<end>"),
    ],
)
def test_a_chat_has_its_templates_ids_and_labels_on_its_answers(tokenize, template, answers):
    tokenizer = save_tokenizer(template)
    [ids], labels = tokenize([{"messages": CHAT}])
    assert ids.tolist() == tokenizer.apply_chat_template(CHAT, return_dict=True)["input_ids"]
    assert answers_in(tokenizer, labels) == [answers]
    assert ((labels == ids) | (labels == -100)).all()


@pytest.mark.parametrize("saving", [{}, {"encoding": "utf-8-sig", "ending": "\r\n\r\n"}, {"encoding": "utf-16"}])
def test_every_form_of_a_sample_gives_the_same_row(tokenize, saving):
    tokenizer = save_tokenizer("turns")
    samples = [
        {"messages": CHAT[2:], "id": 7},
        CHAT[2:],
        {"conversations": [{"from": "human", "value": "Größe?"}, {"from": "gpt", "value": "Two  words"}]},
        {"messages": [message | {"content": [{"type": "text", "text": message["content"]}]} for message in CHAT[2:]]},
        {"prompt": "Größe?", "completion": "Two  words"},
        {"prompt": CHAT[2:3], "completion": CHAT[3:]},
    ]
    ids, labels = tokenize(samples, **saving)
    assert (ids == ids[0]).all() and answers_in(tokenizer, labels) == ["Two  words<end>"] * 6


def test_every_answer_counts_wherever_it_stands_and_what_a_template_drops_is_named(tokenize, capsys):
    tokenizer = save_tokenizer("thinking")
    _, labels = tokenize([[CHAT[1], CHAT[0], CHAT[3] | {"weight": 0}, CHAT[1], CHAT[3], CHAT[0]]])
    assert answers_in(tokenizer, labels) == ["Yes<end>Yes<end>Two  words<end>"]
    with pytest.raises(SystemExit, match="no place for the tool_calls of message 2"):
        tokenize([[CHAT[0], {"role": "assistant", "content": None, "tool_calls": [{"name": "weigh"}]}]])
    tokenizer.chat_template = TEMPLATES["turns"].replace("in messages", "in messages if m.role != 'system'")
    tokenizer.save_pretrained("model")
    tokenize([[{"role": "system", "content": "Be brief."}, *CHAT], CHAT])
    assert "system message of 1 chats" in capsys.readouterr().err


def test_plain_samples_end_in_the_end_token_and_long_ones_are_counted(tokenize, capsys):
    tokenizer = save_tokenizer()
    samples = [
        {"text": "a\u2028b"},
        {"prompt": "to", "completion": " be"},
        {"text": "~" * 30},
        {"prompt": "~" * 30, "completion": "!"},
    ]
    ids, labels = tokenize(samples, "--max-length", "20")
    assert ids.shape == (3, 20)
    assert answers_in(tokenizer, labels) == ["a\u2028b<end>", " be<end>", "~" * 20]
    assert "2 cut short at 20 tokens, and 1 left out" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("sample", "named"),
    [
        ("{'text': 'a'}", "line 2 of samples.jsonl is not JSON"),
        ({"question": "a"}, '"question"'),
        ({"messages": CHAT}, "chat template"),
        ('{"text": "\\ud83d"}', "line 2"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_written(tokenize, sample, named):
    save_tokenizer()
    with pytest.raises(SystemExit, match=named):
        tokenize([{"text": "fine"}, sample])
    assert not list(Path().glob("*rows*"))


def test_the_script_gives_the_tokenizers_ids_for_text_of_any_length(spillway):
    tokenizer, text = save_tokenizer(), (ROOT / "README.md").read_text()
    long = text * (1_200_000 // len(text))
    Path("long.txt").write_text(long)
    Path("windows.txt").write_bytes("Grüße\r\n".encode("utf-8-sig"))
    subprocess.run(
        [sys.executable, ROOT / "datasets/tokenize_text.py", "model", "long.txt", "windows.txt", "-o", "ids.npy"],
        check=True,
    )
    assert np.load("ids.npy").tolist() == tokenizer(long + "<end>Grüße\n")["input_ids"]
