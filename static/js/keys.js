// A shortcut presses the visible element whose `data-key` names it, so it can do nothing that a click can't.

let prefix = "";

function press(name) {
  const elements = document.querySelectorAll(`[data-key="${CSS.escape(name)}"]`);
  const element = [...elements].find((each) => each.matches("[data-unseen]") || each.offsetParent);
  // A script can click what a pointer can't.
  if (!element || element.closest("[inert]") || element.matches(":disabled")) return false;
  if (element.matches("input[type=search]")) element.select();
  else if (element.matches("textarea, select")) element.focus();
  else if (element.matches("[data-after-reading]") && element.getBoundingClientRect().bottom > innerHeight) scrollBy(0, 0.8 * innerHeight);
  else element.click();
  return true;
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.defaultPrevented || document.querySelector("dialog[open]")) return;
  const field = event.target.closest("textarea, select, input:not([type=checkbox], [type=radio])");
  const commands = event.ctrlKey || event.metaKey;
  // A key that is held down may walk through the list, but never act.
  if (event.repeat && !field && event.key === "Enter") return event.preventDefault();
  if (event.repeat && !["j", "k"].includes(event.key)) return;

  let handled = false;
  if (event.key === "Enter" && commands && event.target.form) {
    const button = event.target.form.querySelector("[data-submit]");
    if (!button?.closest("[inert]")) button?.click();
    handled = Boolean(button);
  } else if (event.key === "Escape") {
    document.querySelector(".menu[open]")?.removeAttribute("open");
    field?.blur();
    press("Escape");
  } else if (event.altKey && !commands && event.code.startsWith("Digit") && event.target.closest("[data-panel]")) {
    handled = press(`alt ${event.code.slice(5)}`);
    if (!handled) document.dispatchEvent(new Event("stray-key"));
  } else if (!field && !commands && !event.altKey) {
    // By Shift, not by the letter's case, so that Caps Lock changes nothing.
    const letter = /^[a-z]$/i.test(event.key) ? (event.shiftKey ? event.key.toUpperCase() : event.key.toLowerCase()) : event.key;
    const name = prefix + letter;
    prefix = name === "g" ? "g " : "";
    handled = press(name);
    // Pressed too soon, or part of a sentence that was meant for a box, whose next letter may be an "a".
    if (!handled && letter.length === 1) document.dispatchEvent(new Event("stray-key"));
  }
  if (handled) event.preventDefault();
});
