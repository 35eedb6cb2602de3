#!/usr/bin/env python3
"""Turns text into the token ids that `spillway train --tokens` reads. It needs numpy, transformers and jinja2.

    spillway-tokenize MODEL chats.jsonl --out chats.npz
    spillway-tokenize MODEL book.txt more.txt --out tokens.npy

An .npz file gets a row of input_ids and of labels for each line of JSON Lines. A line has "messages", or "prompt" and
"completion", or "text". The first two go through the model's chat template, and only the answers are labelled.

An .npy file gets plain text as one flat array. The tokenizer's end-of-text token stands between one file and the next,
and no other special token is added.

Files are read a piece at a time, so they may be larger than memory.
"""

from __future__ import annotations

import argparse
import codecs
import json
import re
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, TextIO

try:
    import numpy as np
    from transformers import AutoTokenizer
except ImportError as missing:
    sys.exit(f"{missing}; install what this needs with: pip install numpy transformers jinja2")

IGNORED = -100
USUAL_LENGTH = 2048
STAND_IN = "\ufdd0answer\ufdd1"  # Unicode keeps these two out of text.
# The roles of ShareGPT and Gemini.
ROLES = {"human": "user", "gpt": "assistant", "model": "assistant"}
Message = dict[str, Any]
Span = tuple[int, int]
PIECE_CHARACTERS = 1 << 20
# A space between two words begins a token for every common tokenizer, so a cut there changes no id.
LAST_WORD_BREAK = re.compile(r".*\w(?= \w)", re.DOTALL)


class SampleError(Exception):
    """What is wrong with one line."""


def open_text(path: Path) -> TextIO:
    with path.open("rb") as raw:
        is_utf16 = raw.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return path.open(encoding="utf-16" if is_utf16 else "utf-8-sig")


def pieces_of(path: Path) -> Iterator[str]:
    with open_text(path) as text:
        pending = text.read(PIECE_CHARACTERS)
        while more := text.read(PIECE_CHARACTERS):
            found = LAST_WORD_BREAK.match(pending)
            cut = found.end() if found else len(pending)
            yield pending[:cut]
            pending = pending[cut:] + more
        yield pending


def ids_of(path: Path, tokenizer: Any) -> Iterator[list[int]]:
    def encode(text: str) -> list[int]:
        return list(tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    for number, piece in enumerate(pieces_of(path)):
        if "\0" in piece:
            raise UnicodeError("it holds zero bytes")
        # Some tokenizers mark the start of a text. A word in front takes that mark, and is then dropped.
        continues = number > 0 and piece.startswith(" ")
        yield encode("a" + piece)[len(encode("a")) :] if continues else encode(piece)


def not_text(path: Path, error: UnicodeError) -> str:
    return f"{path} is not UTF-8 text ({error}); convert it, as in: iconv -f cp1252 -t utf-8"


def write_header(out: BinaryIO, dtype: str, count: int) -> None:
    """NumPy pads the header to the same length for any count."""
    out.seek(0)
    np.lib.format.write_array_header_1_0(out, {"descr": dtype, "fortran_order": False, "shape": (count,)})


def write_ids(out: BinaryIO, paths: list[Path], tokenizer: Any) -> str:
    dtype = "<u2" if len(tokenizer) <= 1 << 16 else "<u4"
    write_header(out, dtype, 0)
    written = 0
    for path in paths:
        if written and tokenizer.eos_token_id is not None:
            written += out.write(np.array([tokenizer.eos_token_id], dtype).tobytes())
        try:
            written += sum(out.write(np.array(ids, dtype).tobytes()) for ids in ids_of(path, tokenizer))
        except UnicodeError as error:
            sys.exit(not_text(path, error))
    count = written // np.dtype(dtype).itemsize
    if count == 0:
        sys.exit("there are no tokens; give files with text in them, and a model folder with its tokenizer's files")
    write_header(out, dtype, count)
    return f"{count} tokens"


def read_message(stored: object) -> Message:
    if not isinstance(stored, dict) or not isinstance(role := stored.get("role", stored.get("from")), str):
        raise SampleError('each message needs a "role" and its "content"')
    content = stored.get("content", stored.get("value"))
    if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
        content = "".join(str(part["text"]) for part in content)
    if content is None and stored.get("tool_calls"):
        content = ""
    if not isinstance(content, str):
        raise SampleError(f'the "content" of a message from {role} is not text')
    kept = {key: value for key, value in stored.items() if value is not None}
    return kept | {"role": ROLES.get(role.lower(), role.lower()), "content": content}


class Labeller:
    """Makes the ids and the labels of one sample."""

    def __init__(self, tokenizer: Any, most: int, uses_template: bool) -> None:
        self.tokenizer, self.most = tokenizer, most
        self.uses_template = uses_template and tokenizer.chat_template is not None
        self.lost_systems = 0

    def __call__(self, sample: object) -> tuple[list[int], list[int]]:
        fields = {"messages": sample} if isinstance(sample, list) else sample if isinstance(sample, dict) else {}
        messages = fields.get("messages") or fields.get("conversations")
        prompt, completion = fields.get("prompt"), fields.get("completion")
        if isinstance(messages, list):
            return self.chat(messages, 0, fields.get("tools"))
        if isinstance(prompt, str) and isinstance(completion, str) and not self.uses_template:
            return self.plain(prompt, completion)
        if isinstance(prompt, str | list) and isinstance(completion, str | list):
            before = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
            after = [{"role": "assistant", "content": completion}] if isinstance(completion, str) else completion
            return self.chat(before + after, len(before), fields.get("tools"))
        if isinstance(text := fields.get("text"), str):
            return self.plain("", text)
        found = ", ".join(json.dumps(key) + " (null)" * (value is None) for key, value in fields.items()) or "no keys"
        raise SampleError(f'it has {found}; give it "messages", or "prompt" and "completion", or "text"')

    def encode(self, text: str, answers: list[Span], **options: bool) -> tuple[list[int], list[int]]:
        encoded = self.tokenizer(text, return_offsets_mapping=True, verbose=False, **options)
        is_answer = np.zeros(len(text), bool)
        for start, end in answers:
            is_answer[start:end] = True
        # A tokenizer may trim the span of a token of spaces to nothing, at its end.
        counts = [end > 0 and is_answer[end - 1] for _, end in encoded["offset_mapping"]]
        ids = list(encoded["input_ids"])
        return ids, [token if count else IGNORED for token, count in zip(ids, counts, strict=True)]

    def plain(self, prompt: str, completion: str) -> tuple[list[int], list[int]]:
        text, tokenizer = prompt + completion, self.tokenizer
        has_start = bool(tokenizer.bos_token) and text.startswith(tokenizer.bos_token)
        ids, labels = self.encode(text, [(len(prompt), len(text))], add_special_tokens=not has_start)
        if (end := tokenizer.eos_token_id) is None:
            return ids, labels
        count = len(ids) - (ids[-1:] == [end])
        return [*ids[:count], end], [*labels[:count], end]

    def render(self, messages: list[Message], tools: Any, asks: bool = False) -> str:
        try:
            return str(
                self.tokenizer.apply_chat_template(messages, tools=tools, tokenize=False, add_generation_prompt=asks)
            )
        except ImportError as missing:
            sys.exit(f"{missing}")
        except Exception as error:  # A template may raise anything.
            raise SampleError(f"the model's chat template refuses it: {error}") from error

    @cached_property
    def lead(self) -> str:
        """What a model is to say before any answer, such as Qwen3's empty thoughts."""
        question = [{"role": "user", "content": "?"}]
        asking = self.render(question, None, asks=True)
        before = self.render([*question, {"role": "assistant", "content": STAND_IN}], None).partition(STAND_IN)[0]
        return before[len(asking) :] if before.startswith(asking) else ""

    @cached_property
    def end_of_turn(self) -> re.Pattern[str]:
        marks = filter(str.strip, {*self.tokenizer.get_added_vocab(), *self.tokenizer.all_special_tokens})
        return re.compile(r"\s*(?:" + "|".join(map(re.escape, sorted(marks, key=len, reverse=True))) + ")")

    def find_answer(self, whole: str, messages: list[Message], place: int, tools: Any) -> Span:
        """A template may write a turn differently once others follow, so the whole chat is compared with itself."""
        others = messages.copy()
        if messages[place].get("tool_calls"):
            others[place] = {key: value for key, value in messages[place].items() if key != "tool_calls"}
            if self.render(others, tools) == whole:
                raise SampleError(f"the model's chat template has no place for the tool_calls of message {place + 1}")
        others[place] = {"role": "assistant", "content": STAND_IN}
        before, found, after = self.render(others, tools).partition(STAND_IN)
        if not found or not whole.endswith(after):
            raise SampleError(f"message {place + 1} cannot be found in what the model's chat template makes of it")
        before = before.removesuffix(self.lead)
        start = next((at for at, letter in enumerate(before) if whole[at : at + 1] != letter), len(before))
        closing = self.end_of_turn.match(after)
        return start, len(whole) - len(after) + (closing.end() if closing else 0)

    def chat(self, stored: list[Any], first_answer: int, tools: Any) -> tuple[list[int], list[int]]:
        if not self.uses_template:
            raise SampleError("chats need a chat template; use a model that has one, as those called Instruct do")
        messages = list(map(read_message, stored))
        whole, answers = self.render(messages, tools), []
        self.lost_systems += any(m["role"] == "system" and m["content"].strip() not in whole for m in messages)
        for place, message in enumerate(messages):
            if place < first_answer or message["role"] != "assistant" or message.get("weight") == 0:
                continue
            answers.append(self.find_answer(whole, messages, place, tools))
            if len(answers) % 16 == 0 and len(self.encode(whole[: answers[-1][1]], [])[0]) > self.most + 2:
                break  # The rest is cut off.
        return self.encode(whole, answers, add_special_tokens=False)


def rows_of(path: Path, label: Labeller) -> Iterator[tuple[list[int], list[int]]]:
    try:
        with open_text(path) as lines:
            for number, line in enumerate(lines, 1):
                try:
                    if text := line.strip().lstrip("\ufeff"):  # Files that were joined keep their byte order marks.
                        yield label(json.loads(text))
                except (json.JSONDecodeError, RecursionError) as error:
                    sys.exit(
                        f"line {number} of {path} is not JSON ({error}); give one whole sample on each line, "
                        "or for plain text write an .npy file"
                    )
                except (SampleError, TypeError) as error:  # A tokenizer has a TypeError for half a surrogate pair.
                    sys.exit(f"line {number} of {path} cannot be used: {error}")
    except UnicodeError as error:
        sys.exit(not_text(path, error))


def write_rows(out: BinaryIO, paths: list[Path], label: Labeller) -> str:
    count = width = cut_short = left_out = labelled = 0
    with tempfile.TemporaryFile(dir=Path(out.name).parent) as ragged:
        for path in paths:
            for ids, labels in rows_of(path, label):
                row = np.array([ids[: label.most], labels[: label.most]], "<i4")
                cut_short += len(ids) > label.most
                if not (learnt := np.count_nonzero(row[1, 1:] != IGNORED)):
                    left_out += 1
                    continue
                ragged.write(row.shape[1].to_bytes(4, "little") + row.tobytes())
                count, width, labelled = count + 1, max(width, row.shape[1]), labelled + int(learnt)
        if count == 0:
            sys.exit(
                f"no sample has an answer within its first {label.most} tokens; check the roles, or raise --max-length"
            )
        padding = label.tokenizer.eos_token_id or 0
        with zipfile.ZipFile(out, "w") as archive:
            for which, (name, filling) in enumerate([("input_ids", padding), ("labels", IGNORED)]):
                ragged.seek(0)
                with archive.open(f"{name}.npy", "w", force_zip64=True) as array:
                    np.lib.format.write_array_header_1_0(
                        array, {"descr": "<i4", "fortran_order": False, "shape": (count, width)}
                    )
                    while length := int.from_bytes(ragged.read(4), "little"):
                        row = np.frombuffer(ragged.read(8 * length), "<i4").reshape(2, length)[which]
                        array.write(row.tobytes() + np.full(width - length, filling, "<i4").tobytes())
    if label.lost_systems:
        print(f"the model's chat template leaves out the system message of {label.lost_systems} chats", file=sys.stderr)
    report = f"{cut_short} cut short at {label.most} tokens"
    report += f", and {left_out} left out as they have no answer within those" if left_out else ""
    return f"{count} samples of up to {width} tokens, with {labelled} to learn ({report}),"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a Hugging Face folder with the tokenizer's files, or a name on the hub")
    parser.add_argument("texts", nargs="+", type=Path)
    parser.add_argument("--out", "-o", required=True, type=Path, help="an .npz file for JSON Lines, or an .npy file")
    parser.add_argument(
        "--max-length", type=int, help=f"tokens in a row (default: the model's most, up to {USUAL_LENGTH})"
    )
    parser.add_argument("--no-template", action="store_true", help="join each prompt and its completion as they are")
    parser.add_argument("--force", action="store_true", help="replace the result if it exists")
    arguments = parser.parse_args()

    makes_rows = arguments.out.suffix.lower() == ".npz"
    is_for_rows = arguments.max_length is not None or arguments.no_template
    if not makes_rows and (
        is_for_rows or any(path.suffix.lower() in (".jsonl", ".ndjson") for path in arguments.texts)
    ):
        sys.exit(f"JSON Lines become rows with labels; end --out in .npz, as in {arguments.out.with_suffix('.npz')}")
    if arguments.max_length is not None and arguments.max_length < 2:
        sys.exit("a row needs two tokens or more; raise --max-length")
    if arguments.out.resolve() in (path.resolve() for path in arguments.texts):
        sys.exit(f"{arguments.out} is an input; write the ids somewhere else")
    if arguments.out.exists() and not arguments.force:
        sys.exit(f"{arguments.out} exists; add --force to replace it, or choose another name")
    try:
        tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    except (OSError, ValueError) as error:
        sys.exit(f"no tokenizer could be loaded from {arguments.model}: {str(error).splitlines()[0]}")

    most = arguments.max_length or min(tokenizer.model_max_length, USUAL_LENGTH)
    partial = arguments.out.with_name(f".{arguments.out.name}.partial")
    try:
        with partial.open("wb") as out:
            if makes_rows:
                report = write_rows(out, arguments.texts, Labeller(tokenizer, most, not arguments.no_template))
            else:
                report = write_ids(out, arguments.texts, tokenizer)
        partial.replace(arguments.out)
    except OSError as error:
        sys.exit(f"{error}; check the path and the free space")
    finally:
        partial.unlink(missing_ok=True)
    print(f"{report} in {arguments.out}")


if __name__ == "__main__":
    main()
