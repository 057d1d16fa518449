// The server only says what changed; the page then reads it again. It says "everything" on each connection,
// so a page is right again after any gap.

const status = document.getElementById("connection");
const LONGEST_PAUSE = 5000;

function connect(pause) {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/live?${document.body.dataset.live}`);
  socket.onmessage = (message) => {
    pause = 250;
    status.textContent = "";
    for (const name of JSON.parse(message.data).changed) {
      document.body.dispatchEvent(new Event(`changed:${name}`));
    }
  };
  socket.onclose = () => {
    status.textContent = "Reconnecting…";
    setTimeout(connect, pause, Math.min(2 * pause, LONGEST_PAUSE));
  };
}

if (document.body.dataset.live) addEventListener("load", () => connect(250));
