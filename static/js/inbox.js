// The list beside the open call.
import { openCall, report, setLeaving, show } from "./call.js";
import { announce } from "./desktop.js";
import { complain, fetchPart, mergeRegions, oneAtATime } from "./parts.js";

const inbox = document.getElementById("inbox");
const list = document.getElementById("rows");
const filters = document.getElementById("filters");
const newRows = document.getElementById("new-rows");
const isWide = () => matchMedia("(min-width: 60rem)").matches;
const rows = () => [...list.children];
const rowOf = (id) => document.getElementById(`row-${id}`);

// The rows as the server last listed them, and the one that the reviewer last chose.
let listed = rows();
let chosen = openCall()?.dataset.id;
// Only the latest request to open a call counts.
let openings = 0;
// A finger gives no warning of where it will land, so on a touch screen the rows always hold still.
let isPointedAt = matchMedia("(hover: none)").matches;

function arrange({ holdStill }) {
  const current = new Set(listed.map((row) => row.id));
  for (const row of rows()) {
    row.classList.toggle("gone", !current.has(row.id));
    row.querySelector("input")?.toggleAttribute("disabled", !current.has(row.id));
    if (!current.has(row.id) && !holdStill && row.dataset.id !== chosen) row.remove();
  }
  for (const fresh of listed) {
    const row = document.getElementById(fresh.id);
    if (!row && list.children.length < 3 * listed.length + 50) list.append(fresh);
    else if (row && row !== fresh && !holdStill) mergeRegions(row, fresh.cloneNode(true));
  }
  // Ids are ordered by time.
  const sorted = rows().sort((a, b) => (a.id < b.id ? 1 : -1));
  if (!holdStill) sorted.forEach((row, n) => list.children[n] === row || list.insertBefore(row, list.children[n]));
  const newer = rows().filter((row) => row.id > list.firstElementChild.id).length;
  newRows.hidden = !newer;
  newRows.textContent = `${newer} new`;
  for (const row of rows()) row.querySelector("a").ariaCurrent = row.dataset.id === chosen ? "true" : null;
}

async function readList({ isAsked }) {
  const address = location.search;
  const { html } = await fetchPart(location.href, "list");
  if (new URLSearchParams(address).get("q") !== new URLSearchParams(location.search).get("q")) return;
  const newest = listed[0]?.id ?? "";
  listed = [...html.querySelector("#rows").children];
  html.querySelector("#rows").remove(); // each row's regions are merged into that row alone
  document.title = html.querySelector("[data-title]").dataset.title;
  if (isAsked) rows().forEach((row) => listed.some(({ id }) => id === row.id) || row.remove());
  mergeRegions(inbox, html);
  arrange({ holdStill: isPointedAt && !isAsked && list.children.length > 0 });
  const arrived = isAsked ? [] : listed.filter((row) => row.id > newest);
  announce(arrived.map((row) => row.querySelector(".row-summary").textContent), () => open(arrived[0].dataset.id));
  if (!chosen && listed.length && isWide()) open(listed[0].dataset.id);
}

function setAddress(changes, remember) {
  const url = new URL(location);
  for (const [name, value] of Object.entries(changes)) value ? url.searchParams.set(name, value) : url.searchParams.delete(name);
  history[remember ? "pushState" : "replaceState"](null, "", url);
}

async function open(id) {
  chosen = id;
  setAddress({ call: id }, !isWide() && !inbox.classList.contains("has-call"));
  arrange({ holdStill: isPointedAt });
  rowOf(id)?.scrollIntoView({ block: "nearest" });
  const opening = ++openings;
  setLeaving(true);
  try {
    const { html } = await fetchPart(`/calls/${id}${location.search}`, "pane");
    if (opening !== openings) return;
    show(html);
    inbox.classList.add("has-call");
    if (list.contains(document.activeElement) || document.activeElement === document.body) {
      document.getElementById("pane").focus({ preventScroll: true }); // so that the arrow keys scroll the call
    }
  } catch (error) {
    if (opening !== openings) return;
    complain(error);
    chosen = openCall()?.dataset.id;
    setAddress({ call: isWide() || inbox.classList.contains("has-call") ? chosen : "" });
    arrange({ holdStill: true });
    setLeaving(false);
  }
}

function neighbour(step) {
  const waiting = rows().filter((row) => !row.classList.contains("gone") || row.dataset.id === chosen);
  return waiting[waiting.indexOf(rowOf(chosen)) + step]?.dataset.id;
}

inbox.addEventListener("decided", () => {
  const call = openCall();
  const next = neighbour(1) ?? neighbour(-1);
  listed = listed.filter((row) => row.dataset.id !== call.dataset.id);
  if (!next) return arrange({ holdStill: true }); // With nothing else to do, stay and see how it turns out.
  report(call, call.dataset.label);
  open(next);
});

inbox.addEventListener("click", (event) => {
  const row = event.target.closest("#rows a")?.closest("li");
  const step = event.target.dataset.step;
  if (row && !(event.metaKey || event.ctrlKey || event.shiftKey)) {
    event.preventDefault();
    open(row.dataset.id);
  } else if (step && neighbour(Number(step))) {
    open(neighbour(Number(step)));
  } else if (event.target.id === "tick") {
    rowOf(chosen)?.querySelector("input")?.click();
  } else if (event.target.id === "tick-all") {
    list.querySelectorAll("input:enabled").forEach((box) => (box.checked = true));
  } else if (event.target === newRows) {
    arrange({ holdStill: false });
    list.parentElement.scrollTop = 0;
  }
});

// A row slides under a pointer that is on its way too, so the whole side of the page counts.
const side = list.closest(".list-side");
side.addEventListener("pointermove", () => (isPointedAt = true));
side.addEventListener("pointerleave", ({ pointerType }) => {
  if (pointerType === "touch") return;
  isPointedAt = false;
  arrange({ holdStill: false });
});

const search = oneAtATime(() => readList({ isAsked: true }));
filters.addEventListener("input", () => {
  setAddress({ ...Object.fromEntries(new FormData(filters)), before: "" });
  search();
});
filters.addEventListener("submit", (event) => {
  event.preventDefault();
  document.activeElement.blur();
  if (listed.length) open(listed[0].dataset.id);
});
document.addEventListener("changed:inbox", oneAtATime(() => readList({ isAsked: false })));
addEventListener("popstate", () => location.reload());
isPointedAt ||= side.matches(":hover");
