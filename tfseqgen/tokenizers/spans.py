"""The spans of a text that may have to come through a model unchanged.

Each pattern means the same to TensorFlow's RE2 and to the `regex` package.
"""

# A network sees one of these private-use characters in place of a span.
SLOTS = "".join(map(chr, range(0xE000, 0xE008)))

_NOT_IN_URL = ' <>"«»“”\u3000-\u9fff\uff00-\uffef'
_PATH = rf"[^{_NOT_IN_URL}]*[^{_NOT_IN_URL}.,;:!?)\]']"
_HOST = "[A-Za-z0-9_-]{1,63}"
_EXTENSIONS = "csv|docx?|exe|gif|html?|jpe?g|json|log|mp[34]|pdf|png|pptx?|py|txt|xlsx?|xml|zip"
_EMOJI = "\u2300-\u23ff\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff"
NUMBER = "[-+−]?[0-9]+(?:[.,:/-][0-9]+)*"
_ALWAYS = {
    "URL": rf"(?:[a-z]+://|www\.){_PATH}",
    "e-mail address": rf"[A-Za-z0-9][A-Za-z0-9._%+-]{{0,63}}@{_HOST}(?:\.{_HOST})+",
    "identifier": r"[A-Za-z0-9]+_[A-Za-z0-9_./-]*[A-Za-z0-9]",
    "file name": rf"{_HOST}\.(?:{_EXTENSIONS})\b",
    "path": rf"(?:[A-Z]:\\|~?/{_HOST}/){_PATH}",
    "tag": "</?[A-Za-z][^<>]{0,200}>",
    "handle": "[@#][A-Za-z0-9_]+",
    "domain": rf"(?:{_HOST}\.){{1,4}}(?:com|org|net|io|edu|gov)\b(?:/{_PATH})?",
    "placeholder": r"\{\{[^{}]*\}\}|\$?\{[^{} ]*\}|%(?:\([a-z_]+\)|[0-9]\$)?[sd]\b",
    "code": r"[A-Z][A-Z_-]{0,15}[0-9](?:[A-Z0-9_-]*[A-Z0-9])?\b",
    "number": NUMBER,
    "emoji": f"[{_EMOJI}][{_EMOJI}\u200d\ufe0f\U000e0020-\U000e007f]*",
    "a slot's own character": f"[{SLOTS}]",
}
# A word passes through only if the model does not know it, and it is not in lower case.
_JOINED_NAME = r"\p{Lu}\p{Ll}*(?:['’-]\p{Lu}\p{Ll}+)+"
WORD = rf"{_JOINED_NAME}|[\p{{Lu}}\p{{Ll}}][\p{{Lu}}\p{{Ll}}\pM]*"
LOWER_CASE = r"[\p{Ll}\pM]+"
SPAN = "|".join([*_ALWAYS.values(), WORD])
IN_CAPITALS = r"(?:[^\pL]*\p{Lu}){4}[^\p{Ll}\p{Lo}]*"
WITHOUT_CAPITALS = r"[^\p{Lu}]+"
# A corpus mostly has one kind of quotation mark, and a phone types the other.
PLAIN_QUOTES = (("[‘’]", "'"), ("[“”„]", '"'))
