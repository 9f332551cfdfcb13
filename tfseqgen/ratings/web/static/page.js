"use strict";

// Text only ever goes in by textContent or value, so none of it can become markup.
const byId = (id) => document.getElementById(id);
// The second click of a double click would else answer the next question.
const SETTLE_MS = 300;

let state = null;
let isBusy = false;

async function send(action, fields = {}) {
  if (isBusy) return;
  isBusy = true;
  document.body.setAttribute("aria-busy", "true");
  let problem = "";
  try {
    const response = await fetch(action + location.search, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ rater: byId("name").value, ...fields }),
    });
    const found = await response.json();
    if (response.ok) show(found);
    else problem = found.error;
  } catch {
    problem = "The server did not answer. Try again: nothing is counted twice.";
  }
  byId("error").textContent = problem;
  byId("error").hidden = !problem;
  setTimeout(() => {
    isBusy = false;
    document.body.removeAttribute("aria-busy");
  }, SETTLE_MS);
}

function answer(verdict) {
  const text = byId("edit").value;
  const isEdited = byId("editor").open && text.trim() && !state.question.replies.includes(text);
  send("answer", { question: state.question.number, verdict, edit: isEdited ? text : null });
}

function element(tag, text) {
  const made = document.createElement(tag);
  made.textContent = text;
  return made;
}

function verdictButton(label, key, verdict) {
  const button = element("button", label);
  if (key !== label) button.append(" ", element("kbd", key.toUpperCase()));
  button.dataset.key = key;
  button.addEventListener("click", () => answer(verdict));
  return button;
}

function verdictButtons() {
  if (!state.scale) {
    return [
      verdictButton("A is better", "a", 0),
      verdictButton("Tie", "t", "tie"),
      verdictButton("B is better", "b", 1),
    ];
  }
  const [low, high] = state.scale;
  const scores = Array.from({ length: high - low + 1 }, (_, index) => low + index);
  return scores.map((score) => verdictButton(String(score), String(score), score));
}

function replyCard(reply, index) {
  const card = document.createElement("article");
  const text = element("p", reply);
  text.className = "text";
  text.dir = "auto";
  card.append(element("h2", state.scale ? "Reply" : `Reply ${"AB"[index]}`), text);
  return card;
}

function show(next) {
  state = next;
  const { question } = state;
  byId("welcome").hidden = true;
  document.querySelector("main").hidden = false;
  byId("bar").max = state.total;
  byId("bar").value = state.done;
  byId("progress").textContent =
    `${state.done} of ${state.total} prompts done. Your answers: ${state.yours}.`;
  byId("undo").disabled = !state.yours;
  byId("question").hidden = byId("skip").hidden = !question;
  byId("summary").hidden = Boolean(question);
  if (!question) {
    byId("summary").textContent = `That was the last one. Thank you.\n\n${state.summary}`;
    return;
  }
  byId("prompt").textContent = question.prompt;
  byId("prompt").hidden = !question.prompt;
  byId("task").textContent = state.scale
    ? `How good is the reply, from ${state.scale[0]} (worst) to ${state.scale[1]} (best)?`
    : "Which reply is better?";
  byId("replies").replaceChildren(...question.replies.map(replyCard));
  byId("verdicts").replaceChildren(...verdictButtons());
  byId("editor").open = false;
  byId("edit").value = question.replies[0];
}

byId("name").value = localStorage.getItem("rater") ?? "";
byId("welcome").addEventListener("submit", (event) => {
  event.preventDefault();
  localStorage.setItem("rater", byId("name").value);
  send("state");
});
byId("skip").addEventListener("click", () => answer("skip"));
byId("undo").addEventListener("click", () => send("undo", { yours: state.yours }));

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") byId("edit").blur();
  const isTyping = event.target === byId("edit") || !state;
  if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (key === "e" && state.question) {
    event.preventDefault();
    byId("editor").open = true;
    byId("edit").focus();
  }
  for (const button of document.querySelectorAll("[data-key]")) {
    if (button.dataset.key === key && button.offsetParent) button.click();
  }
});
