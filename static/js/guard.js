// Keeps haste from deciding: `data-guarded` buttons work only once their subject has been there to be seen.

// Long enough that a double click or a bouncing key can't reach the next call, short enough not to be felt.
const GUARD_MS = 600;

/** Guards the buttons in `root`. Returns the function that starts their wait again. */
export function guard(root, isReady = () => true) {
  let timer;
  function holdBack() {
    const buttons = root.querySelectorAll("[data-guarded]");
    for (const button of buttons) button.disabled = true;
    clearTimeout(timer);
    root.getBoundingClientRect(); // laying out a huge call must not use up the wait
    if (isReady()) timer = setTimeout(() => buttons.forEach((button) => (button.disabled = false)), GUARD_MS);
  }
  // Pressing on while held back starts the wait again, so no run of presses gets through.
  root.addEventListener("pointerdown", ({ target }) => target.closest("[data-guarded]:disabled") && holdBack(), true);
  document.addEventListener("stray-key", holdBack);
  document.addEventListener("visibilitychange", holdBack);
  return holdBack;
}
