const decide = document.getElementById("decide");

decide?.addEventListener("click", (event) => {
  const opener = event.target.closest("button[name=do]");
  if (!opener) return;
  event.preventDefault();
  for (const panel of decide.querySelectorAll("[data-panel]")) {
    panel.hidden = panel.dataset.panel !== opener.value;
    if (!panel.hidden) panel.querySelector("textarea")?.focus();
  }
});

// When someone else decides first, the forms are switched off but keep what was typed.
document.body.addEventListener("htmx:afterSettle", () => {
  if (decide) decide.disabled = document.getElementById("call").dataset.status !== decide.dataset.forStatus;
});
