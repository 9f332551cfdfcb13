import base64
import html.parser
import xml.etree.ElementTree

import tfseqgen as tsg

MARKUP = '</td><script>alert("x")</script> &amp; $\\bad{$ <img src=x onerror=alert(1)>'


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.sources, self.texts = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_markup_stays_text_and_the_page_needs_no_other_file(tmp_path):
    texts, name = [MARKUP, "b c", "d", "e"], "<b>$\\x{$\x01猫"
    result = tsg.evaluation.compare_texts({name: texts}, references=texts, sources=texts)
    tsg.plots.write_report(result, tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not page.tags & {"script", "b"}
    assert {MARKUP, name} <= set(page.texts)
    assert len(page.sources) == len(result.metrics)
    for source in page.sources:
        plot = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True)
        assert "<b>$\\x{$ 猫" in "".join(xml.etree.ElementTree.fromstring(plot).itertext())
