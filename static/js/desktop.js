// Desktop notifications, for those who switch them on in this browser.

const KEY = "signoff.desktop";
const toggle = document.getElementById("desktop");
const isOn = () => window.Notification?.permission === "granted" && localStorage.getItem(KEY) === "on";

function label() {
  const state = Notification.permission === "denied" ? "blocked by the browser" : isOn() ? "on" : "off";
  toggle.textContent = `Desktop notifications: ${state}`;
}

if (window.Notification && window.isSecureContext) {
  toggle.hidden = false;
  label();
  toggle.addEventListener("click", async () => {
    localStorage.setItem(KEY, isOn() ? "off" : "on");
    await Notification.requestPermission();
    label();
  });
}

/** One notification however many calls came, and only while the reviewer is looking elsewhere. */
export function announce(summaries, open) {
  if (!summaries.length || !isOn() || document.hasFocus()) return;
  const title = summaries.length === 1 ? "A call is waiting" : `${summaries.length} calls are waiting`;
  new Notification(title, { body: summaries[0], tag: "signoff" }).onclick = () => {
    window.focus();
    open();
  };
}
