#!/usr/bin/env python3
"""Turns UTF-8 text files into the flat array of token ids that `spillway train --tokens` reads.

    pip install numpy transformers
    python datasets/tokenize_text.py MODEL_FOLDER book.txt more.txt --out tokens.npy

Text is read a piece at a time, so it may be larger than memory. The tokenizer's end-of-text token stands between
one file and the next; no other special token is added.
"""

import argparse
import codecs
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from transformers import AutoTokenizer

PIECE_CHARACTERS = 1 << 20
# A space between two words begins a token for every common tokenizer, so a cut there changes no id.
LAST_WORD_BREAK = re.compile(r".*\w(?= \w)", re.DOTALL)


def pieces_of(path: Path) -> Iterator[str]:
    with path.open("rb") as raw:
        is_utf16 = raw.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    with path.open(encoding="utf-16" if is_utf16 else "utf-8-sig") as text:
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


def write_header(out: BinaryIO, dtype: str, count: int) -> None:
    """NumPy pads the header to the same length for any count."""
    out.seek(0)
    np.lib.format.write_array_header_1_0(out, {"descr": dtype, "fortran_order": False, "shape": (count,)})


def write_ids(out: BinaryIO, paths: list[Path], tokenizer: Any) -> int:
    dtype = "<u2" if len(tokenizer) <= 1 << 16 else "<u4"
    write_header(out, dtype, 0)
    written = 0
    for path in paths:
        if written and tokenizer.eos_token_id is not None:
            written += out.write(np.array([tokenizer.eos_token_id], dtype).tobytes())
        try:
            written += sum(out.write(np.array(ids, dtype).tobytes()) for ids in ids_of(path, tokenizer))
        except UnicodeError as error:
            sys.exit(f"{path} is not UTF-8 text ({error}); convert it, as in: iconv -f cp1252 -t utf-8")
    count = written // np.dtype(dtype).itemsize
    if count == 0:
        sys.exit("there are no tokens; give files with text in them, and a model folder with its tokenizer's files")
    write_header(out, dtype, count)
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a Hugging Face folder with the tokenizer's files, or a name on the hub")
    parser.add_argument("texts", nargs="+", type=Path)
    parser.add_argument("--out", "-o", required=True, type=Path, help="an npy file")
    parser.add_argument("--force", action="store_true", help="replace it if it exists")
    arguments = parser.parse_args()
    if arguments.out.resolve() in (path.resolve() for path in arguments.texts):
        sys.exit(f"{arguments.out} is an input; write the ids somewhere else")
    if arguments.out.exists() and not arguments.force:
        sys.exit(f"{arguments.out} exists; add --force to replace it, or choose another name")
    try:
        tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    except (OSError, ValueError) as error:
        sys.exit(f"no tokenizer could be loaded from {arguments.model}: {str(error).splitlines()[0]}")

    partial = arguments.out.with_name(f".{arguments.out.name}.partial")
    try:
        with partial.open("wb") as out:
            count = write_ids(out, arguments.texts, tokenizer)
        partial.replace(arguments.out)
    except OSError as error:
        sys.exit(f"{error}; check the path and the free space")
    finally:
        partial.unlink(missing_ok=True)
    print(f"{count} tokens in {arguments.out}")


if __name__ == "__main__":
    main()
