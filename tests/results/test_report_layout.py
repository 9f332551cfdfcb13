"""A report as Chromium lays it out."""

import pytest

from tests.ratings.test_browser import browser  # noqa: F401
from tests.results.pages import awkward_result, page_of
from tfseqgen.results.palettes import PALETTES

# What lies past the screen's edge, or is wider than its own box.
CUT = """() => [...document.querySelectorAll("main *")]
  .filter((x) => x.checkVisibility())
  .filter((x) => x.getBoundingClientRect().right > innerWidth || x.scrollWidth > x.clientWidth + 1)
  .map((x) => x.outerHTML.slice(0, 80))"""


@pytest.mark.parametrize("systems", [2, 5])
def test_nothing_is_cut_at_any_width_and_the_plot_follows_the_scheme(browser, systems, tmp_path):  # noqa: F811
    report = page_of(awkward_result(systems), tmp_path)
    for scheme, plot in zip(("dark", "light"), report.sources, strict=True):
        with browser.new_context(color_scheme=scheme) as context:
            page = context.new_page()
            page.set_content(report.html)
            page.evaluate("document.querySelectorAll('details').forEach((x) => x.open = true)")
            for width in (320, 700, 1200):
                page.set_viewport_size({"width": width, "height": 700})
                assert page.evaluate(CUT) == []
            assert (
                page.evaluate("document.images[0].naturalWidth && document.images[0].currentSrc")
                == plot
            )
            ground = page.evaluate("getComputedStyle(document.body).backgroundColor")
            assert ground == f"rgb{tuple(bytes.fromhex(PALETTES[scheme].page[1:]))}"
