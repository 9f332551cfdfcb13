"""The rating page in Chromium. With TFSEQGEN_REQUIRE_BROWSER set, a missing one is a failure."""

import contextlib
import importlib.util
import os
import shutil
import socket
import subprocess
import sys
import threading

import pytest
from werkzeug.serving import make_server

from tests.ratings.studies import CHAT, PROMPTS, TOOLS, Echo, lines_of, study_of
from tests.tiny import tiny_model
from tfseqgen.data.messages import Messages
from tfseqgen.ratings import read_ratings
from tfseqgen.ratings.web.server import make_app

PHONE = {"width": 360, "height": 700}
OTHER_HOST = "ratings.test"
# For each visible text: its colour, and the nearest background behind it.
COLOURS = """() => [...document.querySelectorAll("body *")]
  .filter((x) => x.checkVisibility() && (x.matches("input, textarea")
    || [...x.childNodes].some((node) => node.nodeType === 3 && node.data.trim())))
  .map((x) => {
    const numbers = (colour) => colour.match(/[\\d.]+/g).map(Number);
    let back = x;
    while (numbers(getComputedStyle(back).backgroundColor)[3] === 0) back = back.parentElement;
    const colours = [getComputedStyle(x).color, getComputedStyle(back).backgroundColor];
    return [x.outerHTML.slice(0, 60), ...colours.map(numbers), getComputedStyle(x).opacity];
  })"""


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if not (program and importlib.util.find_spec("playwright")):
        stop = pytest.fail if os.environ.get("TFSEQGEN_REQUIRE_BROWSER") else pytest.skip
        stop("needs Chromium on the PATH, and Playwright")
    from playwright.sync_api import sync_playwright

    # Both names lead to this machine, and no other name leads anywhere.
    rules = [f"MAP {name} 127.0.0.1" for name in (socket.gethostname().lower(), OTHER_HOST)]
    rules += ["MAP * ~NOTFOUND", "EXCLUDE 127.0.0.1"]
    flags = [f"--host-resolver-rules={','.join(rules)}", "--no-proxy-server", "--disable-gpu"]
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def visit(browser):
    """Opens a link as a new person on a phone, and gives a name."""
    contexts, errors = [], []

    def visit(link, name=None, **settings):
        contexts.append(browser.new_context(viewport=PHONE, **settings))
        page = contexts[-1].new_page()
        page.set_default_timeout(120_000)  # On a busy machine, a model's graph is slow to build.
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(link)
        if name is not None:
            page.fill("#name", name)
            page.keyboard.press("Enter")
            page.wait_for_selector("#study:visible, #namesakes:visible")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ratings.jsonl"


@pytest.fixture
def serve(path):
    """Serves a study of stand-in models from this process, and returns its link."""
    with contextlib.ExitStack() as stack:

        def serve(*models, **settings):
            study = stack.enter_context(study_of(path, *models, **settings))
            server = make_server("127.0.0.1", 0, make_app(study), threaded=True)
            threading.Thread(target=server.serve_forever, args=[0.02]).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.port}/?token={study.files.token}"

        yield serve


def settle(page):
    page.wait_for_selector("body:not([aria-busy]) #study:visible")
    page.wait_for_selector("#waiting", state="hidden")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def rewrite(page, key, text):
    page.keyboard.press(key)
    page.fill("textarea:visible", text)


def is_on_screen(page, selector):
    box = page.locator(selector).first.bounding_box()
    return 0 <= box["y"] <= PHONE["height"] - box["height"]


def test_two_raters_of_a_real_model_by_the_hosts_link_go_on_after_a_kill(visit, path, tmp_path):
    words = [f"word{number}" for number in range(5000)]  # Among so many, the end is seldom drawn.
    tiny_model(words=words, max_length=150).save(tmp_path / "model.keras")
    (tmp_path / "prompts").write_text("\n".join(words[:8]))
    command = [sys.executable, "-m", "tfseqgen", "rate", tmp_path / "model.keras", "--web"]
    command += ["--input", tmp_path / "prompts", "--out", path, "--host", "0.0.0.0", "--port", "0"]

    @contextlib.contextmanager
    def running():
        with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as server:
            try:
                yield server, next(x.strip() for x in server.stderr if x.startswith("http://"))
            finally:
                server.kill()

    with running() as (_, link):
        assert link.startswith(f"http://{socket.gethostname()}:")
        ann = visit(link, "Ann")
        bo = visit(link.replace(socket.gethostname(), OTHER_HOST, 1), "Bo")
        assert not bo.evaluate("isSecureContext")
        for page in (ann, bo):
            assert page.locator(".original").bounding_box()["height"] > PHONE["height"]
            assert is_on_screen(page, "#verdicts")
            page.evaluate("scrollTo(0, 1e6)")
            press(page, "4")
            assert is_on_screen(page, "#prompt")
        asked = [page.inner_text("#question") for page in (ann, bo)]
        rewrite(ann, "e", "half a thought")
    bo.evaluate("scrollTo(0, 1e6)")
    press(bo, "2")
    assert "did not answer" in bo.inner_text("#error") and is_on_screen(bo, "#error")

    with running() as (server, new_link):
        assert new_link == link
        press(bo, "2")
        assert bo.is_hidden("#error")
        ann.reload()
        assert ann.input_value("textarea:visible") == "half a thought"
        assert ann.inner_text(".original") in asked[0]
        press(ann, "5")
        server.terminate()
        assert "Answers: 4. Raters: 2." in server.communicate(timeout=60)[0]
        assert server.returncode == 0
    found = [(x["rater"], x["prompt"], x["score"], x.get("edit")) for x in lines_of(path)]
    assert found[2:] == [("Bo", "word2", 2, None), ("Ann", "word1", 5, "half a thought")]


def test_a_conversation_is_turns_of_text_and_a_blind_study_never_names_a_model(serve, visit):
    markup = "<img src=x onerror=alert(1)>" + "w" * 80
    chat = Messages([*CHAT, {"role": "user", "content": markup}], TOOLS)
    page = visit(serve(prompts=[chat]), markup[:60])
    labels = page.locator(".turn > :first-child").all_text_contents()
    assert labels == ["tools", "system", "user", "tool call", "tool", "user"]
    assert page.inner_text(".turn:last-child p") == markup and not page.query_selector("img")
    assert "Oslo" in page.inner_text(".call")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    press(page, "a")
    assert "last one" in page.inner_text("#finished") and ".keras" not in page.content()
    press(page, "u")
    assert page.is_visible("#replies")


def test_an_edit_outlasts_the_editor_a_tie_a_skip_undo_and_a_reload(serve, visit, path):
    page = visit(serve(), "Ann")
    first = page.locator(".original").all_text_contents()
    rewrite(page, "r", "new B")
    with page.expect_response("**/edit?*"):
        page.keyboard.press("Escape")
    assert [(x.chosen, x.rejected) for x in read_ratings(path)] == [("new B", first[1])]
    press(page, "t")
    rewrite(page, "e", "new A")
    page.click("#undo")
    settle(page)
    page.reload()
    assert page.inner_text(".edited:visible") == "new B"
    press(page, "a")
    assert page.inner_text(".edited:visible") == "new A"
    press(page, "s")
    found = [(x["chosen"], x.get("edit"), x.get("edit_of")) for x in lines_of(path)]
    assert found == [(first[0], "new B", first[1]), ("new A", None, None)]
    press(page, "u")
    page.on("dialog", lambda dialog: dialog.accept())
    with page.expect_response("**/edit?*"):
        page.click(".discard:visible")
    assert len(lines_of(path)) == 1


@pytest.mark.parametrize(
    ("scale", "keys", "scores"),
    [([0, 10], "1 0 1 Enter 1 5 0 1 Escape 7", [10, 1, 0, 7]), ([-2, 2], "- 2 2", [-2, 2])],
)
def test_a_score_of_two_keys_is_one_score(serve, visit, path, scale, keys, scores):
    page = visit(serve(["a"], scale=scale), "Ann")
    press(page, *keys.split())
    assert [x["score"] for x in lines_of(path)] == scores


def test_a_changed_answer_replaces_one_whose_response_was_lost(serve, visit, path):
    page = visit(serve(["a"], scale=[1, 5]), "Ann")
    page.route("**/answer?*", lambda route: (route.fetch(), route.abort()))
    press(page, "1")
    page.wait_for_selector("#error", state="visible")
    page.unroute_all()
    assert [x["score"] for x in lines_of(path)] == [1]
    page.dblclick("#verdicts :text('5')")
    settle(page)
    assert [(x["prompt"], x["score"]) for x in lines_of(path)] == [("prompt 0", 5)]


def test_a_name_that_is_taken_is_asked_about(serve, visit, path):
    link = serve(["a"], scale=[1, 5])
    press(visit(link, "Weiß"), "1")
    namesake, same = visit(link, "weiss"), visit(link, "Weiß")
    namesake.click("text=someone else")
    settle(namesake)
    press(namesake, "u", "2")
    same.click("text=Yes, go on as Weiß (1 answer)")
    settle(same)
    press(same, "3")
    found = [(x["rater"], x["question"], x["score"]) for x in lines_of(path)]
    assert found == [("Weiß", 0, 1), ("weiss", 0, 2), ("Weiß", 1, 3)]


def contrast(*colours):
    """WCAG 2's ratio between two opaque sRGB colours."""
    luminances = []
    for red, green, blue in colours:
        parts = (value / 255 for value in (red, green, blue))
        red, green, blue = (
            x / 12.92 if x <= 0.04045 else ((x + 0.055) / 1.055) ** 2.4 for x in parts
        )
        luminances.append(0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05)
    return max(luminances) / min(luminances)


def test_a_slow_model_gets_a_sign_and_every_screen_is_readable_in_both_schemes(serve, visit):
    class Held(Echo):
        def generate(self, prompts, sampler=None):
            assert PROMPTS[2] not in prompts or release.wait(60)
            return super().generate(prompts)

    def check_contrast():
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            texts = page.evaluate(COLOURS)
            assert len(texts) >= 4
            for markup, colour, background, opacity in texts:
                assert contrast(colour, background) >= 4.5 and opacity == "1", (scheme, markup)

    assert contrast((118, 118, 118), (255, 255, 255)) == pytest.approx(4.54, abs=0.01)
    release = threading.Event()
    page = visit(serve([Held("a"), "b"], prompts=[Messages(CHAT, TOOLS), PROMPTS[3], PROMPTS[2]]))
    page.fill("#name", "Ann")
    check_contrast()
    press(page, "Enter")
    page.context.set_offline(True)
    press(page, "a")
    page.context.set_offline(False)
    rewrite(page, "e", "new")
    assert page.is_visible("#error") and page.is_visible("kbd >> nth=-1")
    check_contrast()
    page.click("text=Tie")
    page.wait_for_selector("#waiting")
    check_contrast()
    release.set()
    settle(page)
    press(page, "b")
    assert page.is_visible("#finished")
    check_contrast()
