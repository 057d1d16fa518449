// The edit page: the preview follows the typing, and approving waits until it has been there to be seen.
import { guard } from "./guard.js";
import { watch } from "./live.js";
import { complain, fetchPart, oneAtATime, toast } from "./parts.js";

const PAUSE_MS = 200;
const editor = document.getElementById("editor");
const url = editor.getAttribute("action");
const byId = (id) => document.getElementById(id);
const isStale = () => byId("preview").hasAttribute("aria-busy");
// Counts what makes an answer that is still on its way out of date.
let version = 0;
let pause;
let isSending = false;
let mayLeave = false;

const holdBack = guard(editor, () => !isStale() && !byId("state").textContent);

function post(part, action) {
  const body = new FormData(editor);
  body.set("do", action);
  return fetchPart(url, part, { method: "POST", body });
}

/** Replaces `old`'s content, keeping what was unfolded and how far it was scrolled. */
function keepingPlace(old, replace) {
  const opened = [...old.querySelectorAll("details[id][open]")].map((details) => details.id);
  const scrolled = [".editor-input", ".preview-body"].map((pane) => [pane, editor.querySelector(pane).scrollTop]);
  replace();
  for (const id of opened) byId(id)?.setAttribute("open", "");
  for (const [pane, top] of scrolled) editor.querySelector(pane).scrollTop = top;
  holdBack();
}

function showErrors() {
  for (const slot of editor.querySelectorAll(".editor-input .error")) {
    const name = slot.id.replace("-error", "");
    slot.textContent = editor.querySelector(`[data-error-of="${name}"]`)?.textContent ?? "";
    if (byId(name).form) byId(name).ariaInvalid = slot.textContent ? "true" : null;
    if (slot.textContent) slot.closest("details")?.setAttribute("open", "");
  }
}

const preview = oneAtATime(async () => {
  if (isSending || !isStale()) return;
  const asked = version;
  const { html } = await post("preview", "preview").catch((error) => {
    complain(error);
    throw error;
  });
  if (asked !== version) return;
  const old = byId("preview");
  html.getElementById("preview").autofocus = false;
  keepingPlace(old, () => old.replaceWith(html));
  showErrors();
});

async function send(action) {
  isSending = true;
  version++;
  // Whatever was typed now would be lost with the fields that the answer replaces.
  const focused = document.activeElement;
  editor.inert = true;
  try {
    const { html, response } = await post("editor", action);
    if (response.redirected) return location.replace(response.url);
    keepingPlace(editor, () => editor.replaceChildren(html));
  } catch (error) {
    complain(error);
  }
  editor.inert = isSending = false;
  (focused.isConnected ? focused : editor.querySelector("[autofocus]"))?.focus();
  preview();
}

function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return top >= 0 && Math.min(bottom, top + innerHeight / 2) <= innerHeight;
}

editor.addEventListener("input", ({ target }) => {
  mayLeave = false;
  if (target.name === "reason" || target.closest(".naming")) return;
  version++;
  byId("preview").setAttribute("aria-busy", "true");
  holdBack();
  clearTimeout(pause);
  pause = setTimeout(preview, PAUSE_MS);
});
editor.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.submitter.hidden) preview();
  else if (!isSending) send(event.submitter.value);
});
editor.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  if (!(event.ctrlKey || event.metaKey)) {
    if (!event.target.matches(".naming input")) return;
    event.preventDefault();
    return event.target.nextElementSibling.click();
  }
  event.preventDefault();
  const button = editor.querySelector("[data-submit]");
  const effect = editor.querySelector(".preview-body > .stack");
  if (button && !button.disabled && !event.repeat && isInView(effect)) return button.click();
  // Pressing on while held back starts the wait again, so no run of presses gets through.
  effect?.scrollIntoView({ block: "nearest" });
  holdBack();
  preview();
});
editor.addEventListener("click", (event) => {
  if (event.target.id !== "leave") return;
  const isByKey = event.detail === 0;
  if (isByKey && !mayLeave && (isStale() || byId("preview").hasAttribute("data-touched"))) {
    event.preventDefault();
    mayLeave = true;
    toast("Press again to discard your edit.");
  } else if (document.referrer.startsWith(`${location.origin}/`) && history.length > 1 && !document.referrer.includes("/accounts/")) {
    event.preventDefault();
    history.back(); // to the inbox, with its filters, if that is where the reviewer was
  }
});
document.addEventListener(
  "changed:run",
  oneAtATime(async () => {
    const { html } = await fetchPart(url, "state");
    const fresh = html.getElementById("state");
    if (isSending || fresh.textContent === byId("state").textContent) return;
    byId("state").replaceChildren(...fresh.childNodes);
    byId("state").scrollIntoView({ block: "nearest" });
    holdBack();
  }),
);
document.addEventListener("viewers", ({ detail: { names } }) => {
  byId("viewers").textContent = names.length ? `${names.join(", ")} ${names.length > 1 ? "have" : "has"} this open` : "";
});

watch({ call: editor.dataset.call, run: editor.dataset.run });
holdBack();
const main = editor.querySelector(":is(textarea, input)[autofocus]");
if (main && !main.value.includes("\n")) main.setSelectionRange(main.value.length, main.value.length);
