// What every signed-in page has. Everything here is a convenience: each page also works without scripts.
import "./keys.js";
import "./live.js";
import "./desktop.js";
import { showTimes } from "./times.js";

document.documentElement.classList.add("scripted");
showTimes();
setInterval(showTimes, 15_000);

document.addEventListener("click", async ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
  const opener = target.closest("[data-dialog]");
  if (opener) document.getElementById(opener.dataset.dialog).showModal();
  if (target.matches("dialog")) target.close();
  const copier = target.closest("[data-copy]");
  if (copier) {
    const source = document.getElementById(copier.dataset.copy);
    getSelection().selectAllChildren(source);
    await navigator.clipboard?.writeText(source.textContent); // missing on plain http; the text is selected anyway
    copier.textContent = navigator.clipboard ? "Copied" : "Selected";
  }
});
