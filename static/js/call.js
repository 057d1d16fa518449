// The open call, in the inbox or on its own page: its panels, its guard against haste, and following it live.
import { bringBack, putAside } from "./answer.js";
import { guard } from "./guard.js";
import { watch } from "./live.js";
import { complain, fetchPart, mergeRegions, oneAtATime, toast } from "./parts.js";

const pane = document.getElementById("pane");
const holdBack = guard(pane);
const drafts = new Map();
const sending = new Set();
let isLeaving = false;

export const openCall = () => pane.querySelector("article.call");

/** Nothing may act on a call while its answer, or the call that will replace it, is on its way. */
function freezeOrThaw() {
  const call = openCall();
  if (!call) return;
  call.inert = isLeaving || sending.has(call);
  holdBack();
  if (!call.inert) refresh();
}

export function setLeaving(is) {
  isLeaving = is;
  freezeOrThaw();
}

export function report(call, outcome) {
  const link = Object.assign(document.createElement("a"), { href: `/calls/${call.dataset.id}`, textContent: "Follow it" });
  const what = Object.assign(document.createElement("span"), { textContent: call.querySelector("h1").textContent });
  toast(`${outcome}:`, what, link);
}

function showPanel(name) {
  for (const panel of pane.querySelectorAll("[data-panel]")) panel.hidden = panel.dataset.panel !== name;
  const panel = pane.querySelector("[data-panel]:not([hidden])");
  (panel?.querySelector("textarea, select, [type=radio]:checked") ?? pane).focus({ preventScroll: true });
  holdBack();
}

function begin() {
  const { id, run } = openCall()?.dataset ?? {};
  watch({ call: id, run });
  holdBack();
}

/** Puts other HTML in the pane. What was typed for a call is there again when the reviewer comes back to it. */
export function show(html, { sent, posted } = {}) {
  const leaving = openCall()?.dataset.id;
  putAside(pane, leaving, posted);
  for (const box of pane.querySelectorAll("textarea:not(#answer *)")) drafts.set(`${leaving} ${box.id}`, box.form === sent ? "" : box.value);
  pane.replaceChildren(html);
  isLeaving = false;
  const id = openCall()?.dataset.id;
  bringBack(pane, id, posted);
  for (const box of pane.querySelectorAll("textarea:not(#answer *)")) box.value ||= drafts.get(`${id} ${box.id}`) ?? "";
  if (id !== leaving || pane.querySelector("[role=alert]")) pane.scrollTop = 0;
  begin();
}

const refresh = oneAtATime(async () => {
  const call = openCall();
  if (!call || call.inert) return;
  const { html } = await fetchPart(`/calls/${call.dataset.id}?digest=${call.dataset.digest}`, "live");
  if (call !== openCall() || call.inert) return;
  const fresh = html.querySelector("article.call");
  const isOvertaken = fresh.dataset.status !== call.dataset.status;
  const decide = pane.querySelector(".decide");
  const isWriting = [...decide.querySelectorAll("textarea")].some((box) => box.value);
  // After a colleague's edit the forms keep the old digest, so that an approval of what was read before is refused.
  const isSameCall = decide.querySelector("[name=digest]")?.value === fresh.dataset.digest;
  const hasOtherChoices = isSameCall && !isWriting && fresh.dataset.cannot !== call.dataset.cannot;
  Object.assign(call.dataset, fresh.dataset);
  mergeRegions(pane, html);
  if (!isOvertaken && !hasOtherChoices) return;
  // The call has moved on. An unfinished decision stays readable, but can't be sent.
  if (isOvertaken) pane.querySelector("#answer > fieldset")?.setAttribute("disabled", "");
  if (isWriting) decide.querySelectorAll("button").forEach((button) => button.remove());
  else decide.replaceWith(html.querySelector(".decide"));
  holdBack();
});

async function send(form, submitter) {
  const call = openCall();
  const focused = document.activeElement;
  const body = new URLSearchParams(new FormData(form, submitter));
  const decides = form.matches("[data-decides]") && submitter?.name !== "do"; // which only adds or removes a field
  sending.add(call);
  freezeOrThaw();
  try {
    const { html, response } = await fetchPart(form.getAttribute("action"), "pane", { method: "POST", body });
    if (call === openCall() && !isLeaving) {
      show(html, { sent: response.ok && form, posted: form });
      pane.focus({ preventScroll: true });
      pane.querySelector("#answer [autofocus]")?.focus();
      if (response.ok && decides) pane.dispatchEvent(new Event("decided", { bubbles: true }));
    } else if (response.ok) {
      form.reset();
      for (const box of form.querySelectorAll("textarea")) drafts.delete(`${call.dataset.id} ${box.id}`);
      report(call, decides ? html.querySelector("article.call").dataset.label : "Saved");
    } else {
      report(call, "Yours was not recorded");
    }
  } catch (error) {
    complain(error);
  }
  sending.delete(call);
  if (call !== openCall()) return;
  freezeOrThaw();
  focused.focus({ preventScroll: true });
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
  if (!openCall().inert) send(event.target, event.submitter);
});
document.addEventListener("changed:run", refresh);
document.addEventListener("viewers", ({ detail: { call, names } }) => {
  if (call !== openCall()?.dataset.id) return;
  pane.querySelector(".viewers").textContent = names.length ? `${names.join(", ")} ${names.length > 1 ? "have" : "has"} this open` : "";
});
begin();
