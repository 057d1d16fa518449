// Reading a part of a page again, and merging it in without disturbing the reader.
import { showTimes } from "./times.js";

/** The server's HTML for `part` of the page at `url`, with the response. Throws if there is no such HTML. */
export async function fetchPart(url, part, options = {}) {
  const response = await fetch(url, { ...options, headers: { "X-Part": part } });
  if (response.status === 401) location.reload();
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  if (!response.ok && ![409, 422].includes(response.status)) {
    throw new Error(template.content.querySelector("main p")?.textContent ?? `Error ${response.status}`);
  }
  showTimes(template.content);
  return { html: template.content, response };
}

/** Replaces each `data-region` whose text or state differs. Forms are never regions, so typed text stays. */
export function mergeRegions(root, html) {
  for (const fresh of html.querySelectorAll("[data-region]")) {
    const old = root.querySelector(`[data-region="${fresh.dataset.region}"]`);
    if (!old) continue;
    showTimes(old);
    if (old.textContent === fresh.textContent && old.className === fresh.className) continue;
    const opened = [...old.querySelectorAll("details")].map((details) => details.open);
    fresh.querySelectorAll("details").forEach((details, n) => (details.open ||= opened[n]));
    const focused = [...old.querySelectorAll("a, button, summary")].indexOf(document.activeElement);
    old.replaceWith(fresh);
    // A button may have become another one, so only links and disclosures keep the focus.
    const successor = fresh.querySelectorAll("a, button, summary")[focused];
    if (successor?.matches("a, summary")) successor.focus({ preventScroll: true });
  }
}

/** Wraps `work` so that it never overlaps itself, runs again if asked meanwhile, and retries after a failure. */
export function oneAtATime(work) {
  let running = false;
  let again = false;
  return async function run() {
    if (running) return void (again = true);
    running = true;
    try {
      await work();
    } catch {
      setTimeout(run, 3000);
    }
    running = false;
    if (again) {
      again = false;
      run();
    }
  };
}

export function toast(...content) {
  const box = document.getElementById("toast");
  box.replaceChildren(...content);
  clearTimeout(box.timer);
  box.timer = setTimeout(() => box.replaceChildren(), 8000);
}
