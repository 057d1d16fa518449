// The open call, in the inbox or on its own page: its panels, its guard against haste, and following it live.
import { watch } from "./live.js";
import { fetchPart, mergeRegions, oneAtATime, toast } from "./parts.js";

// Long enough that a double click or a bouncing key can't reach the next call, short enough not to be felt.
const GUARD_MS = 600;
const pane = document.getElementById("pane");
const drafts = new Map();
let guard;
let sending = false;

export const openCall = () => pane.querySelector("article.call");

function holdBack() {
  const buttons = pane.querySelectorAll("[data-guarded]");
  for (const button of buttons) button.disabled = true;
  clearTimeout(guard);
  guard = setTimeout(() => buttons.forEach((button) => (button.disabled = false)), GUARD_MS);
}

function showPanel(name) {
  for (const panel of pane.querySelectorAll("[data-panel]")) panel.hidden = panel.dataset.panel !== name;
  const panel = pane.querySelector("[data-panel]:not([hidden])");
  (panel?.querySelector("textarea, select") ?? pane).focus({ preventScroll: true });
  holdBack();
}

function begin() {
  const { id, run } = openCall()?.dataset ?? {};
  watch({ call: id, run });
  holdBack();
}

/** Puts other HTML in the pane. What was typed for a call is there again when the reviewer comes back to it. */
export function show(html, { sent } = {}) {
  const leaving = openCall()?.dataset.id;
  for (const box of pane.querySelectorAll("textarea")) drafts.set(`${leaving} ${box.id}`, box.form === sent ? "" : box.value);
  pane.replaceChildren(html);
  const id = openCall()?.dataset.id;
  for (const box of pane.querySelectorAll("textarea")) box.value ||= drafts.get(`${id} ${box.id}`) ?? "";
  if (id !== leaving || pane.querySelector("[role=alert]")) pane.scrollTop = 0;
  begin();
}

const refresh = oneAtATime(async () => {
  const call = openCall();
  if (!call || sending) return;
  const { html } = await fetchPart(`/calls/${call.dataset.id}?digest=${call.dataset.digest}`, "live");
  if (call !== openCall() || sending) return;
  const fresh = html.querySelector("article.call");
  const isOvertaken = fresh.dataset.status !== call.dataset.status;
  Object.assign(call.dataset, fresh.dataset);
  mergeRegions(pane, html);
  if (!isOvertaken) return;
  // The call has moved on. An unfinished decision stays readable, but can't be sent.
  const decide = pane.querySelector(".decide");
  const isWriting = [...decide.querySelectorAll("textarea")].some((box) => box.value);
  if (isWriting) decide.querySelectorAll("button").forEach((button) => button.remove());
  else decide.replaceWith(html.querySelector(".decide"));
  holdBack();
});

async function send(form, submitter) {
  const call = openCall();
  sending = true;
  try {
    const body = new URLSearchParams(new FormData(form, submitter));
    const { html, response } = await fetchPart(form.getAttribute("action"), "pane", { method: "POST", body });
    if (call !== openCall()) return toast(response.ok ? "Saved." : "That was not saved: the call had changed.");
    show(html, { sent: response.ok && form });
    if (response.ok && form.matches("[data-decides]")) pane.dispatchEvent(new Event("decided", { bubbles: true }));
  } catch (error) {
    toast(error instanceof TypeError ? "The server can't be reached. Nothing you typed is lost; try again." : error.message);
  } finally {
    sending = false;
  }
}

pane.addEventListener("click", (event) => {
  const opener = event.target.closest("[data-opens]");
  if (!opener) return;
  event.preventDefault();
  showPanel(opener.dataset.opens);
});
pane.addEventListener("submit", (event) => {
  if (event.target.method !== "post" || event.target.matches("[data-leaves]")) return;
  event.preventDefault();
  if (!sending) send(event.target, event.submitter);
});
// Pressing on while held back starts the wait again, so no run of presses gets through.
pane.addEventListener("too-soon", holdBack);
pane.addEventListener("pointerdown", ({ target }) => target.closest("[data-guarded]:disabled") && holdBack(), true);
document.addEventListener("visibilitychange", holdBack);
document.addEventListener("changed:run", refresh);
document.addEventListener("viewers", ({ detail: { call, names } }) => {
  if (call !== openCall()?.dataset.id) return;
  pane.querySelector(".viewers").textContent = names.length ? `${names.join(", ")} ${names.length > 1 ? "have" : "has"} this open` : "";
});
begin();
