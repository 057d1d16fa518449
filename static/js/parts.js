// Reading a part of a page again, and merging it in without disturbing the reader.
import { showTimes } from "./times.js";

let hasTyped = false;
document.addEventListener("input", ({ target }) => (hasTyped ||= target.form?.method === "post"));

class SignedOut extends Error {}

async function htmlOf(response) {
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  return template.content;
}

/** Signing in again, in any tab, makes this page's CSRF token stale. */
async function renewToken(body) {
  const name = "csrfmiddlewaretoken";
  const token = (await htmlOf(await fetch("/accounts/logout/"))).querySelector(`[name=${name}]`)?.value;
  for (const field of document.getElementsByName(name)) field.value = token ?? field.value;
  body.set(name, token);
}

/** The server's HTML for `part` of the page at `url`, with the response. Throws if there is no such HTML. */
export async function fetchPart(url, part, options = {}) {
  const ask = () => fetch(url, { ...options, headers: { "X-Part": part } });
  let response = await ask();
  if (response.status === 403 && options.body) response = await renewToken(options.body).then(ask);
  if (response.status === 401) {
    if (!hasTyped) return new Promise(() => location.reload()); // leads to signing in, and nothing else may follow
    const error = new SignedOut();
    complain(error);
    throw error;
  }
  const html = await htmlOf(response);
  if (!response.ok && ![409, 422].includes(response.status)) {
    throw new Error(html.querySelector("main p")?.textContent ?? `Error ${response.status}`);
  }
  showTimes(html);
  return { html, response };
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

/** Says why `fetchPart` failed. */
export function complain(error) {
  if (error instanceof SignedOut) {
    const link = Object.assign(document.createElement("a"), { href: "/accounts/login/", target: "_blank", textContent: "Sign in" });
    toast("You are signed out. What you typed stays in this tab.", link);
  } else {
    toast(error instanceof TypeError ? "The server can't be reached. Nothing you typed is lost; try again." : error.message);
  }
}

export function toast(...content) {
  const box = document.getElementById("toast");
  box.replaceChildren(...content);
  clearTimeout(box.timer);
  box.timer = setTimeout(() => box.replaceChildren(), 8000);
}
