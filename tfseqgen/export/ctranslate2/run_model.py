"""Runs the CTranslate2 model in this folder on text, without TensorFlow or tfseqgen.

    pip install ctranslate2 regex sentencepiece tokenizers
    python run_model.py [--beam 4] < inputs.txt

In Python: `Model(folder).generate(texts, beam_size=4)`. Keywords go to CTranslate2.
"""

import argparse
import itertools
import json
import sys
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ctranslate2
import regex

_JOINER = "\x1f"
_SPECIAL = ("<pad>", "<s>", "</s>", "<unk>")
_UNKNOWN = _SPECIAL.index("<unk>")
_TOKENS_PER_BATCH = 2048


class Model:
    """The model in this folder. Keywords, such as `device`, go to CTranslate2."""

    def __init__(self, folder: str | Path = Path(__file__).parent, **options: Any) -> None:
        folder = Path(folder)
        self.settings = json.loads((folder / "tfseqgen.json").read_bytes())
        self.source = _Tokenizer(folder, self.settings["source"])
        self.target = _Tokenizer(folder, self.settings["target"])
        kind = ctranslate2.Translator if self.settings["has_encoder"] else ctranslate2.Generator
        self.network = kind(str(folder), **options)
        pass_through = self.settings["source"].get("pass_through")
        self.pass_through = pass_through and _PassThrough(pass_through)

    def generate(self, texts: Sequence[str], **options: Any) -> list[str]:
        """Return one output for each text, by greedy search unless told otherwise."""
        if isinstance(texts, str):
            raise TypeError("generate takes a list of texts")
        if self.settings["is_pretrained"]:
            return self._search([self._pretrained_input(text) for text in texts], options)
        texts = [_normalize(text) for text in texts]
        if not self.settings["is_conditional"]:
            return [self._continue(text, options) for text in texts]
        if not self.pass_through:
            return self._search([self._own_input(text) for text in texts], options)
        masked = [self.pass_through.mask(text) for text in texts]
        outputs = self._search([self._own_input(text) for text, _ in masked], options)
        return list(map(self.pass_through.restore, outputs, texts, masked))

    def _own_input(self, text: str) -> list[str]:
        if not text:
            return []
        tokens = [*self.source.split(text, respell=True), "</s>"]
        tokens = tokens[: self.settings["max_source_length"]]
        return tokens if self.settings["has_encoder"] else [*tokens, "<s>"]

    def _pretrained_input(self, text: str) -> list[str]:
        settings = self.settings
        before, after = settings["before"], settings["after"]
        tokens = self.source.split(settings["opening"] + text + settings["closing"])
        room = settings["max_source_length"] - len(before) - len(after)
        if settings["has_encoder"]:
            return [*before, *tokens[:room], *after] if tokens else []
        return [*before, *tokens[-room:], *after] or [settings["start"]]

    def _continue(self, prompt: str, options: dict[str, Any]) -> str:
        tokens = self.source.split(prompt)[: self.settings["max_length"]]
        room = self.settings["max_length"] - len(tokens)
        (more,) = (
            self._tokens([["<s>", *tokens]], {"max_length": room, **options}) if room else [[]]
        )
        return prompt + self.target.join(tokens + more)[len(self.target.join(tokens)) :]

    def _search(self, inputs: list[list[str]], options: dict[str, Any]) -> list[str]:
        """An input of no tokens has an empty output."""
        found = iter(self._tokens([tokens for tokens in inputs if tokens], options))
        return [self.target.join(next(found)) if tokens else "" for tokens in inputs]

    def _tokens(self, inputs: list[list[str]], options: dict[str, Any]) -> list[list[str]]:
        settings = self.settings
        usual = {"beam_size": 1, "max_batch_size": _TOKENS_PER_BATCH, "batch_type": "tokens"}
        usual |= settings["options"]
        if not settings["has_encoder"]:
            usual.update(max_length=settings["max_length"], min_length=settings["min_length"])
            # One by one, since CTranslate2 cuts a batch's prompts to the shortest.
            options = {**usual, "include_prompt_in_result": False, **options}
            return [self.network.generate_batch([x], **options)[0].sequences[0] for x in inputs]
        usual.update(
            target_prefix=[settings["prefix"]] * len(inputs) if settings["prefix"] else None,
            max_input_length=0,
            max_decoding_length=settings["max_length"],
            min_decoding_length=settings["min_length"],
        )
        results = self.network.translate_batch(inputs, **{**usual, **options})
        return [result.hypotheses[0] for result in results]


class _Tokenizer:
    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.kind = settings["kind"]
        self.known = set(settings.get("tokens", []))
        self.pieces: Any = None
        if self.kind in ("subword", "pretrained"):
            import tokenizers

            self.pieces = tokenizers.Tokenizer.from_file(str(folder / settings["file"]))
        elif self.kind == "marian":
            import sentencepiece

            self.pieces = sentencepiece.SentencePieceProcessor(str(folder / settings["file"]))

    def split(self, text: str, *, respell: bool = False) -> list[str]:
        """Split a text. With `respell`, an unknown token becomes its nearest known spelling."""
        if self.settings["lowercase"]:
            text = text.lower()
        if self.kind == "pretrained":
            return self.pieces.encode(text, add_special_tokens=False).tokens
        if self.kind == "subword":  # The library makes one token of a run of unknown characters.
            found = self.pieces.encode(text)
            pairs = zip(found.tokens, found.ids, strict=True)
            return [
                x for token, number in pairs for x in (token if number == _UNKNOWN else [token])
            ]
        if self.kind == "marian":
            language = regex.findall("^>>.*?<<", text)
            return language + self.pieces.encode(text[len("".join(language)) :], out_type=str)
        for pattern, replacement in self.settings["marks"]:
            text = regex.sub(pattern, replacement, text)
        tokens = regex.findall("[^ ]+" if self.kind == "word" else ".", text)
        tokens = [f"\x1e{token}" if token in _SPECIAL else token for token in tokens]
        return [*itertools.chain(*map(self._respell, tokens))] if respell else tokens

    def join(self, tokens: list[str]) -> str:
        if self.kind == "character":
            return "".join(tokens)
        if self.kind == "word":
            return regex.sub(f" ?{_JOINER} ?|\x1e", "", " ".join(tokens))
        if self.kind == "subword":
            text = b"".join(map(_as_bytes, tokens)).decode(errors="ignore")
            return regex.sub(" +", " ", text).strip()
        if self.kind == "marian":
            text = "".join(x for x in tokens if x not in _SPECIAL).replace("▁", " ").strip()
        else:
            ids = map(self.pieces.token_to_id, tokens)
            text = self.pieces.decode([number for number in ids if number is not None])
        for pattern, replacement in self.settings["clean_up"]:
            text = regex.sub(pattern, replacement, text)
        return text

    def _respell(self, token: str) -> list[str]:
        parts = [token]
        if token not in self.known and self.kind == "word" and not self.settings["marks"]:
            parts = regex.sub(r"(\pL)([.,!?;:])$", r"\1 \2", token).split(" ")
        return [x.lower() if x not in self.known and x.lower() in self.known else x for x in parts]


class _PassThrough:
    """Puts a slot in place of each name, number, URL or placeholder, and later puts it back."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.span = regex.compile(f"({settings['span']})")
        self.usual_case = {word.lower(): word for word in settings["words"]}

    def mask(self, text: str) -> tuple[str, dict[str, str]]:
        """Return the text for the network, and the span of each slot in it."""
        slots, spans = self.settings["slots"], dict[str, str]()
        parts = self.span.split(text)
        recased = list(parts)
        for index in range(1, len(parts), 2):
            span = parts[index]
            if span.lower() in self.usual_case:
                recased[index] = self.usual_case[span.lower()]
            elif len(spans) < len(slots) and not regex.fullmatch(self.settings["lower_case"], span):
                slot = slots[(len(text.encode()) + len(spans)) % len(slots)]
                parts[index] = recased[index] = slot
                spans[slot] = span
        text = "".join(parts)
        if regex.fullmatch(self.settings["one_case"], text):
            text = "".join(recased)
            text = text[0].upper() + text[1:]
        for curly, plain in self.settings["plain_quotes"]:
            text = regex.sub(curly, plain, text)
        return text, spans

    def restore(self, output: str, source: str, masked: tuple[str, dict[str, str]]) -> str:
        text, spans = masked
        if self.settings["translates"] and not regex.search(r"\pL", text):
            return source
        slot = f"[{self.settings['slots']}]"
        output = regex.sub(slot, lambda found: spans.get(found[0], ""), output)
        return regex.sub(" +", " ", output).strip()


def _as_bytes(piece: str) -> bytes:
    return bytes.fromhex(piece[3:5]) if regex.fullmatch("<0x..>", piece) else piece.encode()


def _normalize(text: str) -> str:
    text = regex.sub("[\ufeff\u200b\u00ad]", "", text)
    return unicodedata.normalize("NFC", regex.sub(r"[\pZ\p{Cc}]+", " ", text).strip())


def main() -> None:
    parser = argparse.ArgumentParser(description="Answer each line of the standard input.")
    parser.add_argument("--beam", type=int, default=1, help="the width of the search")
    beam_size = parser.parse_args().beam
    if beam_size < 1:
        parser.error("--beam must be 1 or more")
    try:
        lines = [line.decode("utf-8-sig").rstrip("\r\n") for line in sys.stdin.buffer]
    except UnicodeDecodeError:
        parser.error("the input is not UTF-8")
    for output in Model().generate(lines, beam_size=beam_size):
        sys.stdout.buffer.write(output.replace("\r", "\\r").replace("\n", "\\n").encode() + b"\n")


if __name__ == "__main__":
    main()
