"""Runs the CTranslate2 model in this folder on text, without TensorFlow or tfseqgen.

    pip install ctranslate2 jinja2 regex sentencepiece tokenizers
    python run_model.py [--beam 4] [--jsonl] < inputs.txt

In Python: `Model(folder).generate(texts, beam_size=4)`. Keywords go to CTranslate2. A prompt is a
text or a list of messages. `answer` takes the same, and tells of each output whether it or its
input was cut.
"""

import argparse
import concurrent.futures
import functools
import itertools
import json
import math
import os
import runpy
import sys
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import ctranslate2
import regex

_JOINER = "\x1f"
_SPECIAL = ("<pad>", "<s>", "</s>", "<unk>")
_UNKNOWN = _SPECIAL.index("<unk>")
_TOKENS_PER_BATCH = 4096
_MOST_LENGTH_SPREAD = 64  # Of the prompts of one batch, in tokens.
# The package's own cache takes longer than most matches do.
_pattern = functools.cache(regex.compile)


class Output(NamedTuple):
    """An output. `finish_reason` is "length" if the limit of length cut it, and else "stop"."""

    text: str
    finish_reason: str
    input_truncated: bool
    log_prob: float  # NaN without the keyword `return_scores`.


class _Input(NamedTuple):
    tokens: list[str]
    is_truncated: bool


class _Written(NamedTuple):
    tokens: list[str]
    log_prob: float = 0.0


class Model:
    """The model in this folder. Keywords, such as `device`, go to CTranslate2."""

    def __init__(self, folder: str | Path = Path(__file__).parent, **options: Any) -> None:
        folder = Path(folder)
        self.settings = self._read_settings(folder)
        self.source = _Tokenizer(folder, self.settings["source"])
        self.target = self.source
        if self.settings["target"] != self.settings["source"]:
            self.target = _Tokenizer(folder, self.settings["target"])
        kind = ctranslate2.Translator if self.settings["has_encoder"] else ctranslate2.Generator
        # Two batches side by side are nearly twice as quick as one that is split over the cores.
        threads = {"inter_threads": 2, "intra_threads": max(_count_cores() // 2, 1)}
        self.network = kind(str(folder), **threads | options)
        self.workers = options.get("inter_threads", threads["inter_threads"])
        pass_through = self.settings["source"].get("pass_through")
        self.pass_through = pass_through and _PassThrough(pass_through)
        self.splitter = self._module(folder, "sentences")
        self.messages = self._module(folder, "messages")
        self.template: Any = None
        if template := self.settings.get("template"):
            make = self._module(folder, "chat_template")["ChatTemplate"]
            self.template = functools.cache(lambda: make(**template, tokenizer=self.source.pieces))

    def _read_settings(self, folder: Path) -> dict[str, Any]:
        return json.loads((folder / "tfseqgen.json").read_bytes())

    def _module(self, folder: Path, name: str) -> dict[str, Any]:
        return runpy.run_path(str(folder / f"{name}.py"))

    def generate(self, texts: Sequence[Any], **options: Any) -> list[str]:
        """Return the text of each of `answer`'s outputs, with a warning if any were cut."""
        outputs = self.answer(texts, **options)
        for message in _cuts(outputs):
            warnings.warn(message, stacklevel=2)
        return [output.text for output in outputs]

    def answer(
        self, texts: Sequence[Any], *, sentences: bool | None = None, **options: Any
    ) -> list[Output]:
        """Return one output for each text or list of messages, by default by greedy search.

        Args:
            sentences: whether to answer each text sentence by sentence. By default a model does so
                if it learned sentence for sentence, as a translator does.
        """
        if isinstance(texts, str) or self.messages["is_messages"](texts):
            raise TypeError("give a list of prompts, and not one text or conversation")
        texts = [self._checked(prompt, number) for number, prompt in enumerate(texts, 1)]
        if not (self.settings["sentences"] if sentences is None else sentences):
            return self._answer_whole(texts, options)
        if not self.settings["is_conditional"]:
            raise ValueError("sentences is for a model that answers its input")
        paragraphs = [
            self.splitter["split_input"](x) if isinstance(x, str) else ([x], ["", ""])
            for x in texts
        ]
        answers = iter(self._answer_whole([x for parts, _ in paragraphs for x in parts], options))
        outputs = []
        for parts, gaps in paragraphs:
            of_parts = itertools.islice(answers, len(parts))
            written, reasons, truncated, log_probs = zip(*of_parts, strict=True)
            text = self.splitter["join_sentences"](written, gaps)
            reason = "length" if "length" in reasons else "stop"
            outputs.append(Output(text, reason, any(truncated), sum(log_probs)))
        return outputs

    def _checked(self, prompt: Any, number: int) -> Any:
        """Return a text as it is. Messages may come in an object, with `system` and `tools`."""
        if isinstance(prompt, str):
            return prompt
        fields = prompt if isinstance(prompt, dict) else {"messages": prompt}
        if "messages" not in fields:
            raise ValueError(f'input {number}: an object needs the key "messages"')
        context = {name: fields.get(name) for name in ("system", "tools")}
        return self.messages["read_messages"](fields["messages"], f"input {number}", **context)

    def _answer_whole(self, prompts: Sequence[Any], options: dict[str, Any]) -> list[Output]:
        if self.settings["is_pretrained"]:
            return self._search([self._pretrained_input(prompt) for prompt in prompts], options)
        texts = [x if isinstance(x, str) else self._plain_text(x) for x in prompts]
        outputs = self._answer_texts([self._own_text(prompt) for prompt in prompts], options)
        return [
            output._replace(input_truncated=output.input_truncated or self._own_text(x) != text)
            for output, x, text in zip(outputs, prompts, texts, strict=True)
        ]

    def _own_text(self, prompt: Any) -> str:
        """Return what a model from scratch reads of a prompt."""
        if isinstance(prompt, str):
            return prompt

        def is_cut(messages: Any) -> bool:
            trimmed = _replace(self._plain_text(messages), self.settings["source"]["trims"])
            text = self.source.normalize(trimmed)
            masked = self.pass_through.mask(text)[0] if self.pass_through else text
            return self._own_input(masked).is_truncated

        return self._plain_text(self._shortened(prompt, is_cut))

    def _plain_text(self, messages: Any) -> str:
        """Return messages one a line. A model from scratch does not read its own system prompt."""
        own = self.settings["system_prompt"]
        if self.settings["is_pretrained"]:
            messages = messages.under(own)
        elif own is not None and messages.system_prompt == own and len(messages) > 1:
            messages = messages[1:]
        return "\n".join(map(self.messages["shown_content"], messages))

    def _shortened(self, messages: Any, is_cut: Callable[[Any], bool]) -> Any:
        return self.messages["shortened"](messages, lambda rest: not is_cut(rest))

    def _answer_texts(self, texts: Sequence[str], options: dict[str, Any]) -> list[Output]:
        if not self.settings["is_conditional"]:
            outputs = [self._continue(self.source.normalize(text), options) for text in texts]
        else:
            trims = self.settings["source"]["trims"]
            sources = [self.source.normalize(_replace(text, trims)) for text in texts]
            outputs = self._answer_sources(sources, options)
        unescapes = self.settings["target"]["unescapes"]
        return [output._replace(text=_replace(output.text, unescapes)) for output in outputs]

    def _answer_sources(self, texts: list[str], options: dict[str, Any]) -> list[Output]:
        if not self.pass_through:
            return self._search([self._own_input(text) for text in texts], options)
        masked = [self.pass_through.mask(text) for text in texts]
        outputs = self._search([self._own_input(text) for text, _ in masked], options)
        return [
            output._replace(text=self.pass_through.restore(output.text, text, its_mask))
            for output, text, its_mask in zip(outputs, texts, masked, strict=True)
        ]

    def _own_input(self, text: str) -> _Input:
        if not text:
            return _Input([], False)
        tokens, limit = self.source.split(text, respell=True), self.settings["max_source_length"]
        kept = [*tokens, "</s>"][:limit]
        return _Input(kept if self.settings["has_encoder"] else [*kept, "<s>"], len(tokens) > limit)

    def _pretrained_input(self, prompt: Any) -> _Input:
        settings = self.settings
        if isinstance(prompt, str):
            if settings["chat"] and self.template().is_rendered(prompt):
                return self._cut(self.source.split(prompt), [], [])
            if not (
                settings["chat"] or (prompt and settings["system_prompt"] and not self.template)
            ):
                return self._cut(self.source.split(prompt), settings["before"], settings["after"])
            prompt = self._checked([{"role": "user", "content": prompt}], 1)
        read = self._by_template if self.template else self._one_a_line
        kept = self._shortened(prompt, lambda messages: read(messages).is_truncated)
        tokens, is_truncated = read(kept)
        return _Input(tokens, is_truncated or len(kept) < len(prompt))

    def _by_template(self, messages: Any) -> _Input:
        template, limit = self.template(), self.settings["max_source_length"]
        messages = messages.under(self.settings["system_prompt"])
        ids = template.encode(template.render(messages, as_prompt=True)).ids
        tokens = map(self.source.pieces.id_to_token, template.cut(ids, messages, limit))
        return _Input([*tokens], len(ids) > limit)

    def _one_a_line(self, messages: Any) -> _Input:
        special = self.settings["source"].get("spelled", [])
        tokens = self.source.split(self._plain_text(messages))
        tokens = [x for token in tokens for x in (token if token in special else [token])]
        return self._cut(tokens, self.settings["before"], self.settings["after"])

    def _cut(self, tokens: list[str], before: list[str], after: list[str]) -> _Input:
        settings = self.settings
        if before and tokens[: len(before)] == before:  # The text has brought its own.
            tokens = tokens[len(before) :]
        if settings["has_encoder"] and after and tokens[-len(after) :] == after:
            tokens = tokens[: -len(after)]
        room = settings["max_source_length"] - len(before) - len(after)
        if settings["has_encoder"]:
            kept = [*before, *tokens[:room], *after] if tokens else []
        else:
            kept = [*before, *tokens[-room:], *after] or [settings["start"]]
        return _Input(kept, len(tokens) > room)

    def _continue(self, prompt: str, options: dict[str, Any]) -> Output:
        whole, limit = self.source.split(prompt), self.settings["max_length"]
        tokens = whole[:limit]
        options = {"max_length": limit - len(tokens), **options}
        more, log_prob = _Written([])
        if len(tokens) < limit:
            ((more, log_prob),) = self._write([["<s>", *tokens]], options)
        text = prompt + self.target.join(tokens + more)[len(self.target.join(tokens)) :]
        is_cut = len(tokens) == limit or len(more) >= options["max_length"]
        return Output(text, "length" if is_cut else "stop", len(whole) > limit, log_prob)

    def _search(self, inputs: list[_Input], options: dict[str, Any]) -> list[Output]:
        """An input of no tokens has an empty output."""
        limit = options.get("max_decoding_length", options.get("max_length"))
        limit = self.settings["max_length"] if limit is None else limit
        results = iter(self._write([tokens for tokens, _ in inputs if tokens], options))
        outputs = []
        for tokens, is_truncated in inputs:
            written, log_prob = next(results) if tokens else _Written([])
            reason = "length" if len(written) >= self._room(tokens, limit) else "stop"
            outputs.append(Output(self.target.join(written), reason, is_truncated, log_prob))
        return outputs

    def _room(self, prompt: list[str], limit: int) -> int:
        """Return the most tokens of an output, which may share the positions with its prompt."""
        total = self.settings["max_total_length"]
        return limit if total is None else min(limit, total - len(prompt))

    def _write(self, inputs: list[list[str]], options: dict[str, Any]) -> list[_Written]:
        settings = self.settings
        share = -(-len(inputs) // self.workers) * max(map(len, inputs), default=1)
        usual: dict[str, Any] = {"beam_size": 1, "batch_type": "tokens"}
        usual["max_batch_size"] = min(share, _TOKENS_PER_BATCH)
        usual |= settings["options"]
        if not settings["has_encoder"]:
            usual.update(max_length=settings["max_length"], min_length=settings["min_length"])
            return self._complete(inputs, usual | options)
        usual.update(
            target_prefix=[settings["prefix"]] * len(inputs) if settings["prefix"] else None,
            max_input_length=0,
            max_decoding_length=settings["max_length"],
            min_decoding_length=settings["min_length"],
        )
        options = {**usual, **options}
        results = self.network.translate_batch(inputs, **options)
        if options.get("return_scores") and (settings["prefix"] or settings["forces_end"]):
            return self._scored_again(inputs, [x.hypotheses[0] for x in results], options)
        return [
            _written(x.hypotheses[0], x.scores, options["max_decoding_length"], options)
            for x in results
        ]

    def _scored_again(
        self, inputs: list[list[str]], outputs: list[list[str]], options: dict[str, Any]
    ) -> list[_Written]:
        """The search's score leaves out the tokens that it had to write; the model's does not."""
        batches = {name: options[name] for name in ("max_batch_size", "batch_type")}
        scored = self.network.score_batch(inputs, outputs, max_input_length=0, **batches)
        most = options["max_decoding_length"] + self.settings["forces_end"]
        return [_Written(x, sum(y.log_probs[:most])) for x, y in zip(outputs, scored, strict=True)]

    def _complete(self, prompts: list[list[str]], options: dict[str, Any]) -> list[_Written]:
        limit = options.pop("max_length")
        repeats = options.get("no_repeat_ngram_size") or options.get("repetition_penalty", 1) != 1
        if repeats and self.settings["is_pretrained"]:
            rooms = [self._room(prompt, limit) for prompt in prompts]
            with concurrent.futures.ThreadPoolExecutor(self.workers) as workers:
                complete = functools.partial(self._complete_slowly, options=options)
                return list(workers.map(complete, prompts, rooms))
        written = {}
        for room, rows in self._batches(prompts, limit, options):
            results = self.network.generate_batch(
                [prompts[row] for row in rows],
                max_length=room,
                include_prompt_in_result=False,
                **options,
            )
            for row, result in zip(rows, results, strict=True):
                written[row] = _written(result.sequences[0], result.scores, room, options)
        return [written[row] for row in range(len(prompts))]

    def _batches(
        self, prompts: list[list[str]], limit: int, options: dict[str, Any]
    ) -> Iterator[tuple[int, list[int]]]:
        """Yield the rows of prompts of like length, with the room that their outputs have.

        CTranslate2 reads a batch at once as far as its shortest prompt, and then token by token.
        """
        spread = _MOST_LENGTH_SPREAD if options["beam_size"] == 1 else 1

        def kind(row: int) -> tuple[int, int]:
            # Beside a prompt of one token, the others would come back in their outputs.
            return self._room(prompts[row], limit), -((1 - len(prompts[row])) // spread)

        for (room, _), rows in itertools.groupby(sorted(range(len(prompts)), key=kind), kind):
            yield room, list(rows)

    def _complete_slowly(self, prompt: list[str], room: int, options: dict[str, Any]) -> _Written:
        """Read a prompt token by token: only then do the rules against repetition count it."""
        read = len(prompt) - 1
        lengths = {
            "max_length": read + room,
            "min_length": options["min_length"] and read + options["min_length"],
        }
        if callback := options.get("callback"):
            options = {**options, "callback": lambda step: step.step >= read and callback(step)}
        (result,) = self.network.generate_batch([prompt], **options | lengths)
        tokens = result.sequences[0]
        skipped = read if tokens[: read + 1] != prompt else read + 1  # A start token is left out.
        return _written(tokens[skipped:], result.scores, room, options, read)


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

    def normalize(self, text: str) -> str:
        """Fold a text's white space, but for that which has a stand-in in the vocabulary."""
        text = _pattern("[\ufeff\u200b\u00ad]").sub("", _replace(text, self.settings["escapes"]))
        return unicodedata.normalize("NFC", _pattern(r"[\pZ\p{Cc}]+").sub(" ", text).strip())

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
            language = _pattern("^>>.*?<<").findall(text)
            return language + self.pieces.encode(text[len("".join(language)) :], out_type=str)
        text = _replace(text, self.settings["marks"])
        tokens = _pattern("[^ ]+" if self.kind == "word" else ".").findall(text)
        tokens = [f"\x1e{token}" if token in _SPECIAL else token for token in tokens]
        return [*itertools.chain(*map(self._respell if respell else self._spell, tokens))]

    def join(self, tokens: list[str]) -> str:
        if self.kind == "character":
            return "".join(tokens)
        if self.kind == "word":
            return _pattern(f" ?{_JOINER} ?|\x1e").sub("", " ".join(tokens))
        if self.kind == "subword":
            text = b"".join(map(_as_bytes, tokens)).decode(errors="ignore")
            return _pattern(" +").sub(" ", text).strip()
        if self.kind == "marian":
            text = "".join(x for x in tokens if x not in _SPECIAL).replace("▁", " ")
            text = text.removeprefix(" ") if self.settings["keeps_spaces"] else text.strip(" ")
        else:
            ids = map(self.pieces.token_to_id, tokens)
            text = self.pieces.decode([number for number in ids if number is not None])
        return _replace(text, self.settings["clean_up"])

    def _spell(self, token: str) -> list[str]:
        spelling = [] if token in self.known else self.settings.get("spelling")
        return _pattern("[^ ]+").findall(_replace(token, spelling)) if spelling else [token]

    def _respell(self, token: str) -> list[str]:
        parts = [token]
        if token not in self.known and self.kind == "word" and not self.settings["marks"]:
            parts = _pattern(r"(\pL)([.,!?;:])$").sub(r"\1 \2", token).split(" ")
        return [x.lower() if x not in self.known and x.lower() in self.known else x for x in parts]


class _PassThrough:
    """Puts a slot in place of each name, number, URL or placeholder, and later puts it back."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.span = regex.compile(f"({settings['span']})")
        self.usual_case = {word.lower(): word for word in settings["words"]}
        self.capitals = settings["capitals"] and _Capitals(settings["capitals"], self.usual_case)

    def mask(self, text: str) -> tuple[str, dict[str, str]]:
        """Return the text for the network, and the span of each slot in it."""
        slots, spans = self.settings["slots"], dict[str, str]()
        parts = self.span.split(text)
        recased = list(parts)
        ordinary = self.capitals.ordinary(parts) if self.capitals else set()
        for index in range(1, len(parts), 2):
            span = parts[index]
            if span.lower() in self.usual_case or index in ordinary:
                recased[index] = self.usual_case.get(span.lower(), span.lower())
            elif len(spans) < len(slots) and not _pattern(self.settings["lower_case"]).fullmatch(
                span
            ):
                slot = slots[(len(text.encode()) + len(spans)) % len(slots)]
                parts[index] = recased[index] = slot
                spans[slot] = span
        text = "".join(parts)
        if _pattern(self.settings["one_case"]).fullmatch(text):
            text = "".join(recased)
            text = text[0].upper() + text[1:]
        for curly, plain in self.settings["plain_quotes"]:
            text = _pattern(curly).sub(plain, text)
        return text, spans

    def restore(self, output: str, source: str, masked: tuple[str, dict[str, str]]) -> str:
        text, spans = masked
        if self.settings["translates"] and not _pattern(r"\pL").search(text):
            return source
        slot = f"[{self.settings['slots']}]"
        output = _pattern(slot).sub(lambda found: spans.get(found[0], ""), output)
        return _pattern(" +").sub(" ", output).strip()


class _Capitals:
    """Finds the unknown words whose capital any word there would have, and that are no names."""

    def __init__(self, settings: dict[str, Any], usual_case: dict[str, str]) -> None:
        self.settings, self.usual_case = settings, usual_case
        self.names = {name.lower() for name in settings["names"]}
        self.known_runs = {run for word in usual_case for run in self._runs(word)}

    def ordinary(self, parts: list[str]) -> set[int]:
        """Return their places among a text's parts, which are gaps and spans by turns."""
        words = {i: parts[i] for i in range(1, len(parts), 2) if self._is("word", parts[i])}
        usual = {i: self.usual_case.get(word.lower(), "") for i, word in words.items()}
        capitalized = {i for i in words if not usual[i] and self._is("capitalized", words[i])}
        firsts = self._firsts(parts, words)
        raised = [words[i] != usual[i] for i in words.keys() - firsts if usual[i].islower()]
        in_heading = any(raised) and 2 * sum(raised) >= len(raised)
        doubted = {i for i in firsts if parts[i + 1] != " " or i + 2 not in capitalized}
        doubted = capitalized if in_heading or self.settings["on_nouns"] else capitalized & doubted
        if not any(self._is("with_lower_case", word) for word in words.values()):
            doubted |= {i for i in words if not usual[i] and self._is("in_capitals", words[i])}
        return {i for i in doubted if self._is_spelled_as_usual(words[i].lower())}

    def _firsts(self, parts: list[str], words: dict[int, str]) -> set[int]:
        firsts, has_begun = set(), False
        for index, part in enumerate(parts):
            if index in words and not has_begun:
                firsts.add(index)
                has_begun = True
            elif index % 2 == 0 and has_begun and self._is("sentence_gap", part):
                has_begun = self._is("abbreviation", parts[index - 1])
        return firsts

    def _is_spelled_as_usual(self, word: str) -> bool:
        runs = self._runs(word)
        share = sum(run in self.known_runs for run in runs) / max(len(runs), 1)
        return share >= self.settings["least_share"] and word not in self.names

    def _runs(self, word: str) -> list[str]:
        return _pattern(f".{{{self.settings['run_length']}}}").findall(f" {word} ", overlapped=True)

    def _is(self, kind: str, text: str) -> bool:
        return bool(_pattern(self.settings["patterns"][kind]).fullmatch(text))


def _count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _written(
    tokens: list[str], scores: list[float], room: int, options: dict[str, Any], read: int = 0
) -> _Written:
    """CTranslate2's score is the log-probability over a power of the length, with any end token."""
    length = read + min(len(tokens) + 1, room)
    log_prob = scores[0] * length ** options.get("length_penalty", 1) if scores else math.nan
    return _Written(tokens, log_prob)


def _cuts(outputs: Sequence[Output]) -> list[str]:
    """Return a message for each kind of cut that these outputs have."""
    kinds = {
        "inputs were cut to the model's limit": [x.input_truncated for x in outputs],
        "outputs reached max_length, and were cut": [x.finish_reason == "length" for x in outputs],
    }
    return [
        f"{sum(marks)} of {len(marks)} {what}; the first is line {marks.index(True) + 1}"
        for what, marks in kinds.items()
        if any(marks)
    ]


def _as_bytes(piece: str) -> bytes:
    return bytes.fromhex(piece[3:5]) if _pattern("<0x..>").fullmatch(piece) else piece.encode()


def _replace(text: str, replacements: Sequence[Sequence[str]]) -> str:
    for pattern, replacement in replacements:
        text = _pattern(pattern).sub(replacement, text)
    return text


def _from_json(line: str, number: int) -> Any:
    """Return a line's prompt. A conversation is answered without its last replies."""
    try:
        prompt = json.loads(line or '""')
    except (ValueError, RecursionError) as error:
        raise ValueError(f"line {number} is not JSON: {error}") from error
    messages = prompt.get("messages") if isinstance(prompt, dict) else prompt
    while isinstance(messages, list) and messages and _is_reply(messages[-1]):
        messages.pop()
    return prompt


def _is_reply(message: Any) -> bool:
    role = message.get("role", message.get("from")) if isinstance(message, dict) else None
    return str(role).lower() in ("assistant", "gpt")


def main() -> None:
    parser = argparse.ArgumentParser(description="Answer each line of the standard input.")
    parser.add_argument("--beam", type=int, default=1, help="the width of the search")
    parser.add_argument(
        "--sentences",
        action=argparse.BooleanOptionalAction,
        help="answer each line sentence by sentence (default: if the model learned so)",
    )
    parser.add_argument(
        "--jsonl",
        action="store_true",
        help='each line is JSON: a text, a list of messages, or an object with "messages"',
    )
    arguments = parser.parse_args()
    if arguments.beam < 1:
        parser.error("--beam must be 1 or more")
    try:
        lines = [line.decode("utf-8-sig").rstrip("\r\n") for line in sys.stdin.buffer]
    except UnicodeDecodeError:
        parser.error("the input is not UTF-8")
    try:
        prompts = [*map(_from_json, lines, itertools.count(1))] if arguments.jsonl else lines
        outputs = Model().answer(prompts, sentences=arguments.sentences, beam_size=arguments.beam)
    except ValueError as error:
        parser.error(str(error))
    for text, *_ in outputs:
        sys.stdout.buffer.write(text.replace("\r", "\\r").replace("\n", "\\n").encode() + b"\n")
    for message in _cuts(outputs):
        print(f"warning: {message}", file=sys.stderr)


if __name__ == "__main__":
    main()
