// Text only ever goes in by textContent or value, so none of it can become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, text, className = "") {
  const made = document.createElement(tag);
  made.textContent = text;
  made.className = className;
  return made;
}

export function button(label, action, className = "") {
  const made = element("button", label, className);
  made.type = "button";
  made.addEventListener("click", action);
  return made;
}
