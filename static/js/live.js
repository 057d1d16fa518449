// The server only says what changed, as `changed:inbox` and `changed:run` events on the document; the page then
// reads it again. It says "everything" on each connection, so a page is right again after any gap.

const status = document.getElementById("connection");
const LONGEST_PAUSE = 4000;
// Pages take turns at reading again, so the server is told which need a turn less, or never.
const hasList = Boolean(document.querySelector("#inbox, #runs"));
let socket;
let watched = { run: document.querySelector("[data-run]")?.dataset.run };

/** Follow this run, and be seen to have this call open. */
export function watch(subject) {
  watched = subject;
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ ...watched, has_list: hasList, is_hidden: document.hidden }));
}

function connect(pause) {
  socket = new WebSocket(`${location.origin.replace("http", "ws")}/live?workspace=${document.body.dataset.workspace}`);
  socket.onopen = () => watch(watched);
  socket.onmessage = (message) => {
    pause = 250;
    status.textContent = "";
    const { changed, viewers } = JSON.parse(message.data);
    for (const name of changed) document.dispatchEvent(new Event(`changed:${name}`));
    if (viewers) document.dispatchEvent(new CustomEvent("viewers", { detail: viewers }));
  };
  socket.onclose = () => {
    status.textContent = "Reconnecting…";
    // If the session is what ended, reading the page again leads to signing in.
    if (pause === 1000) document.dispatchEvent(new Event("changed:inbox"));
    // At random, or after a restart every page would come back in the same instant.
    setTimeout(connect, pause * (0.5 + Math.random()), Math.min(2 * pause, LONGEST_PAUSE));
  };
}

document.addEventListener("visibilitychange", () => watch(watched));
if (document.querySelector("[data-live]")) connect(250);
