// Who is rating, what they are asked, and their answers.

import { button, byId, element } from "./dom.js";
import { inBrowser, inTab } from "./memory.js";
import { QuestionView } from "./question.js";

// The second click of a double click would else answer the next question.
const SETTLE_MS = 300;
const POLL_MS = 700;
const TIMEOUT_MS = 20_000;
const NO_ANSWER = "The server did not answer. Try again: nothing is lost or counted twice.";

let rater = inTab.get("rater");
let state = null;
let view = null;
let isBusy = false;
let typed = ""; // The start of a score, such as the 1 of 10.
let lastRequest = Promise.resolve();
let pollTimer = null;

// Requests go one at a time, so that they arrive in order. One that fails gives null.
function post(action, fields = {}) {
  const body = JSON.stringify({ rater: rater?.name, rater_id: rater?.id, ...fields });
  lastRequest = lastRequest.then(async () => {
    try {
      const response = await fetch(action + location.search, {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body,
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      const result = await response.json();
      showError(result.error);
      return response.ok ? result : null;
    } catch {
      showError(NO_ANSWER);
      return null;
    }
  });
  return lastRequest;
}

function showError(message) {
  byId("error").textContent = message ?? "";
  byId("error").hidden = !message;
  if (message) byId("error").scrollIntoView({ block: "nearest" });
}

// Send an action on the question in view, together with the rater's drafts.
async function postWithDrafts(action, fields = {}) {
  const [asked, edits] = [view, [...view.drafts]];
  const result = await post(action, { question: asked.question.number, edits, ...fields });
  if (result) asked.confirm(edits);
  return result;
}

async function saveDrafts() {
  if (!view?.drafts.some((draft) => draft !== null)) return true;
  return Boolean(await postWithDrafts("edit"));
}

// Make a request that leads to another screen, and ignore any other until that is shown.
async function moveOn(request) {
  setTyped("");
  if (isBusy) return;
  isBusy = true;
  document.body.setAttribute("aria-busy", "true");
  const next = await request();
  if (next) show(next);
  setTimeout(() => {
    isBusy = false;
    document.body.removeAttribute("aria-busy");
  }, SETTLE_MS);
}

const answer = (verdict) => moveOn(() => postWithDrafts("answer", { verdict }));
const undo = () => moveOn(async () => (await saveDrafts()) && post("undo", { question: state.last }));

async function refresh() {
  clearTimeout(pollTimer);
  const next = isBusy ? null : await post("state");
  if (next) show(next);
  else if (!state || state.waiting) pollTimer = setTimeout(refresh, POLL_MS);
}

function show(next) {
  const hasMoved = !state || state.question?.number !== next.question?.number;
  state = next;
  const { question, waiting, scale } = state;
  byId("welcome").hidden = true;
  byId("study").hidden = byId("controls").hidden = false;
  byId("rater").textContent = rater.name;
  byId("bar").max = state.total;
  byId("bar").value = state.done;
  byId("progress").textContent = `${state.done} of ${state.total} done. Yours: ${state.yours}.`;
  byId("undo").disabled = state.last === null;
  for (const id of ["question", "task", "verdicts", "skip"]) byId(id).hidden = !question;
  byId("waiting").hidden = !waiting;
  byId("finished").hidden = Boolean(question) || waiting;
  const [heading, detail] = farewell();
  byId("finished").replaceChildren(element("h1", heading), element("p", detail));
  clearTimeout(pollTimer);
  if (waiting) pollTimer = setTimeout(refresh, POLL_MS);
  if (!hasMoved) return;
  view = question ? new QuestionView(question, rater.id, saveDrafts) : null;
  byId("verdicts").replaceChildren(...(scale ? scoreButtons() : pairButtons()));
  setTyped(typed);
  byId("study").focus({ preventScroll: true });
  scrollTo(0, 0);
}

// It names no model: the rater can still undo, and others may still be rating.
function farewell() {
  if (state.equal === state.total) return ["There is nothing to rate.", "Every prompt got the same reply twice."];
  return ["That was the last one. Thank you.", "Your answers are saved, and you can close this page."];
}

function pairButtons() {
  const choices = [["A is better", "a", 0], ["Tie", "t", "tie"], ["B is better", "b", 1]];
  return choices.map(([label, key, verdict]) => {
    const made = button(label, () => answer(verdict), verdict === "tie" ? "" : "primary");
    made.append(" ", element("kbd", key.toUpperCase()));
    made.dataset.key = key;
    return made;
  });
}

function scores() {
  const [low, high] = state.scale;
  return Array.from({ length: high - low + 1 }, (_, index) => String(low + index));
}

function scoreButtons() {
  return scores().map((score) => button(score, () => answer(Number(score)), "primary"));
}

function setTyped(text) {
  typed = text;
  if (!state) return;
  let task = "Which reply is better?";
  if (state.scale) task = `Score the reply from ${state.scale[0]} (worst) to ${state.scale[1]} (best).`;
  if (typed) task = `You typed ${typed}. ${scores().includes(typed) ? "Press Enter, or type" : "Type"} the next digit.`;
  byId("task").textContent = task;
  for (const score of byId("verdicts").children) score.classList.toggle("typed", score.textContent === typed);
}

// A score is sent once no other begins with it. Until then Enter sends it, and no timer does.
function typeScore(key) {
  const text = key === "Enter" ? typed : typed + key;
  const candidates = scores().filter((score) => score.startsWith(text));
  if (candidates.includes(text) && (candidates.length === 1 || key === "Enter")) {
    if (view) answer(Number(text));
    else setTyped("");
  } else if (candidates.length) {
    setTyped(text);
  } else {
    setTyped("");
    showError(`${text} is not a score from ${state.scale[0]} to ${state.scale[1]}.`);
  }
}

function onKey(event) {
  const isTyping = event.target.matches("input, textarea");
  if (!state || isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (state.scale && (/^[\d-]$/.test(event.key) || (typed && event.key === "Enter"))) {
    event.preventDefault();
    typeScore(event.key);
    return;
  }
  if (event.key === "Escape" || event.key === "Backspace") setTyped("");
  for (const control of document.querySelectorAll("[data-key]")) {
    if (control.dataset.key === event.key.toLowerCase() && control.offsetParent) {
      event.preventDefault();
      control.click();
    }
  }
}

// `crypto.randomUUID` exists only on HTTPS and on localhost.
function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(8));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function start(id, name) {
  rater = { id, name };
  inTab.set("rater", rater);
  inBrowser.set("name", name);
  byId("welcome").hidden = true;
  refresh();
}

async function onName(event) {
  event.preventDefault();
  const name = byId("name").value.trim();
  const result = await post("namesakes", { rater: name });
  if (!result || rater) return;
  if (!result.namesakes.length) {
    start(newId(), name);
    return;
  }
  const choices = result.namesakes.map((other) => {
    const answers = `${other.answers} ${other.answers === 1 ? "answer" : "answers"}`;
    return button(`Yes, go on as ${other.name} (${answers})`, () => start(other.id, name));
  });
  choices.push(button("No, I am someone else", () => start(newId(), name)));
  byId("namesake-choices").replaceChildren(...choices);
  byId("namesakes").hidden = false;
}

byId("welcome").addEventListener("submit", onName);
byId("name").addEventListener("input", () => (byId("namesakes").hidden = true));
byId("skip").addEventListener("click", () => answer("skip"));
byId("undo").addEventListener("click", undo);
byId("leave").addEventListener("click", async () => {
  await saveDrafts();
  inTab.set("rater", null);
  location.reload();
});
document.addEventListener("keydown", onKey);

if (rater) {
  refresh();
} else {
  byId("welcome").hidden = false;
  byId("name").value = inBrowser.get("name") ?? "";
  byId("name").focus();
}
