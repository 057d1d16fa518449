// A question's form: a digit picks an option, and a half-filled form is there again on coming back to its call.

const unfinished = new Map();

/** Before other HTML replaces the call `id` in `pane`. The reply to a posted form has a newer one. */
export function putAside(pane, id, posted) {
  const form = pane.querySelector("#answer");
  if (form && form !== posted && form.matches("[data-touched]")) unfinished.set(id, form);
  else unfinished.delete(id);
}

export function bringBack(pane, id, posted) {
  const fresh = pane.querySelector("#answer");
  if (posted?.matches("#answer")) fresh?.setAttribute("data-touched", "");
  else if (unfinished.has(id)) fresh?.replaceWith(unfinished.get(id));
}

document.addEventListener("input", ({ target }) => {
  target.closest("#answer")?.setAttribute("data-touched", "");
  if (target.matches(".question [name^=own]")) target.parentElement.querySelector("[type=radio]")?.click();
});

function pickByDigit(event) {
  if (!/^[1-5]$/.test(event.key) || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (event.target.closest("textarea, select, dialog, .decide, input:not([type=checkbox], [type=radio])")) return;
  const question = event.target.closest(".question") ?? document.querySelector(".question");
  if (!question?.offsetParent || question.matches(":disabled, [inert] *")) return;
  event.preventDefault(); // even with no such option, or the digit would leave for another view of the inbox
  const option = question.querySelectorAll(".option")[event.key - 1];
  if (!option) return;
  const [choice, own] = ["choice", "own"].map((name) => option.querySelector(`[name^=${name}]`));
  choice?.click();
  const next = choice?.type === "radio" && question.nextElementSibling?.querySelector("input");
  (own || next || choice).focus();
}
document.addEventListener("keydown", pickByDigit, true);
