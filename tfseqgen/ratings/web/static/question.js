// A question on the page: the prompt's turns, and the replies with their editors.

import { byId, element } from "./dom.js";
import { inBrowser } from "./memory.js";

const EDIT_KEYS = ["e", "r"];

export class QuestionView {
  // `save` is called when the rater closes an editor or discards their version.
  constructor(question, raterId, save) {
    this.question = question;
    this.save = save;
    this.draftsKey = `drafts/${raterId}/${question.number}`;
    // For each reply, what the rater has typed since the server last confirmed it, or null.
    this.drafts = inBrowser.get(this.draftsKey) ?? question.replies.map(() => null);
    byId("prompt").replaceChildren(...question.turns.map(turnElement));
    byId("replies").replaceChildren(...question.replies.map((_, place) => this.card(place)));
  }

  // Forget the drafts that the server now has, unless they have changed since they were sent.
  confirm(sent) {
    sent.forEach((text, place) => {
      if (text !== null) this.question.edits[place] = text;
      if (this.drafts[place] === text) this.setDraft(place, null);
    });
  }

  setDraft(place, text) {
    this.drafts[place] = text;
    inBrowser.set(this.draftsKey, this.drafts.some((draft) => draft !== null) ? this.drafts : null);
  }

  card(place) {
    const { replies, edits } = this.question;
    const card = byId("reply-template").content.firstElementChild.cloneNode(true);
    const part = (selector) => card.querySelector(selector);
    const editor = part("textarea");
    const letter = replies.length === 2 ? ` ${"AB"[place]}` : "";
    const original = replies[place].replace(/\r\n?/g, "\n"); // As a textarea would have it.

    const render = (isOpen) => {
      const version = this.drafts[place] ?? edits[place] ?? original;
      const isEdited = version !== original && version.trim() !== "";
      part(".edit").hidden = part(".discard").hidden = !(isOpen || isEdited);
      editor.hidden = part(".close").hidden = !isOpen;
      part(".edited").hidden = part(".open").hidden = isOpen;
      part(".edited").textContent = version;
      part(".open span").textContent = isEdited ? "Change" : `Rewrite${letter}`;
      editor.value = isEdited ? version : original;
    };
    const close = () => {
      render(false);
      byId("study").focus({ preventScroll: true });
      this.save();
    };

    part("h2").textContent = `Reply${letter}`;
    part(".original").textContent = replies[place];
    part(".open").dataset.key = EDIT_KEYS[place];
    part(".open kbd").textContent = EDIT_KEYS[place].toUpperCase();
    editor.setAttribute("aria-label", `Your version of reply${letter}`);
    part(".open").addEventListener("click", () => {
      render(true);
      editor.focus();
    });
    part(".close").addEventListener("click", close);
    part(".discard").addEventListener("click", () => {
      if (editor.value !== original && !confirm("Discard your version of this reply?")) return;
      this.setDraft(place, "");
      close();
    });
    editor.addEventListener("input", () => this.setDraft(place, editor.value));
    editor.addEventListener("keydown", (event) => {
      if (event.key === "Escape" && !event.isComposing) close();
    });
    render(Boolean(this.drafts[place]));
    return card;
  }
}

function turnElement({ label, text, kind }) {
  const isFolded = kind === "tools" || kind === "reasoning";
  const turn = element(isFolded ? "details" : "section", "", `turn ${kind === "text" ? "" : kind}`);
  const body = element("p", text, "text");
  body.dir = "auto";
  turn.dataset.role = label;
  turn.append(element(isFolded ? "summary" : "h2", label), body);
  return turn;
}
