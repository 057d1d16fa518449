// Keeps the pages about runs current. Much of a run's state changes with time alone, so they also read on a timer.
import { fetchPart, mergeRegions, oneAtATime } from "./parts.js";

const READ_EVERY = 4000;
// A busy run changes many times a second.
const QUIET = 300;
const main = document.querySelector("main");

function address() {
  const url = new URL(location);
  // The timeline keeps its first call and grows at the end, so that nothing moves while it is read.
  const since = main.querySelector("[data-since]")?.dataset.since;
  if (since && !url.searchParams.has("before")) url.searchParams.set("since", since);
  return url;
}

const refresh = oneAtATime(async () => {
  if (document.hidden) return;
  const { html } = await fetchPart(address(), "live");
  const list = main.querySelector("#runs");
  const order = (root) => [...root.querySelectorAll("#runs .row")].map((row) => row.getAttribute("href")).join();
  const wouldMove = list?.querySelector(".row:hover, .row:focus") && order(main) !== order(html);
  const chosen = main.querySelector("[name=worker]:checked")?.closest("label").textContent;
  // The agent that was chosen must never give way to another one unnoticed.
  if (chosen) for (const radio of html.querySelectorAll("[name=worker]")) radio.checked = radio.closest("label").textContent === chosen;
  if (!wouldMove) mergeRegions(main, html);
  await new Promise((resolve) => setTimeout(resolve, QUIET));
});

document.addEventListener(main.querySelector("#run") ? "changed:run" : "changed:inbox", refresh);
document.addEventListener("visibilitychange", refresh);
setInterval(refresh, READ_EVERY);

main.querySelector(".stopping")?.addEventListener("toggle", ({ target }) => target.open && target.querySelector("textarea").focus());
main.addEventListener("click", ({ target }) => {
  if (!target.dataset.step) return;
  const stops = [...main.querySelectorAll("[data-stop]")];
  stops[Math.max(0, stops.indexOf(document.activeElement) + Number(target.dataset.step))]?.focus();
});
