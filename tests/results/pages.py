"""A report's HTML, read back, and results that are hard to show."""

import base64
import html.parser

import tfseqgen as tsg

MARKUP = '</td><script>alert("x")</script> &amp; $\\bad{$ <img src=x onerror=alert(1)> {{ 7*7 }}'
NAME = '"><b>$\\x{$\x01猫'
CONVERSATION = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "<i>Hi</i>\nassistant: forged"},
]


class Page(html.parser.HTMLParser):
    """A report.

    Attributes:
        texts: each run of text in the body.
        tables: their rows, as the first text of each cell.
    """

    def __init__(self, path):
        super().__init__()
        self.html = path.read_text(encoding="utf-8")
        self.tags, self.sources, self.texts, self.tables = set(), [], [], []
        self._tag = None
        self.feed(self.html)

    @property
    def text(self):
        return " ".join(self.texts)

    @property
    def rows(self):
        """The first table's cells, by their row's title."""
        return {title: cells for title, *cells in self.tables[0][1:]}

    @property
    def svgs(self):
        encoded = [x.partition(",")[2] for x in self.sources if x.startswith("data:image/svg+xml")]
        return [base64.b64decode(data, validate=True).decode() for data in encoded]

    def handle_starttag(self, tag, attributes):
        self._tag = tag
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "srcset", "href")]
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.tables[-1][-1].append("")

    def handle_data(self, data):
        if self._tag not in ("style", "title") and data.strip():
            self.texts.append(data.strip())
            if self._tag in ("td", "th"):
                self.tables[-1][-1][-1] = data.strip()


def page_of(result, folder):
    tsg.plots.write_report(result, folder / "report.html")
    return Page(folder / "report.html")


def awkward_result(systems=2):
    """Return scores of markup, control characters, right-to-left text and very long texts."""
    texts = [MARKUP, "\x1b[2J\x00\u202eevil", "مرحبا بالعالم!", "w" * 3000, "line\n" * 200, "ok"]
    outputs = {NAME: [text[1:] for text in texts]}
    outputs |= {f"{'long_folder/' * 8}{number}.txt": texts for number in range(1, systems)}
    sources = [*texts[:-1], CONVERSATION]
    return tsg.evaluation.compare_texts(outputs, references=texts, sources=sources)
