// Line numbers beside the policy's editor, and a jump from each mistake to its line.
const source = document.getElementById("source");
const numbers = document.getElementById("line-numbers");

function number() {
  numbers.textContent = source.value.split("\n").map((_, n) => n + 1).join("\n");
  follow();
}

function follow() {
  numbers.scrollTop = source.scrollTop;
}

source.addEventListener("input", number);
source.addEventListener("scroll", follow);
number();

for (const link of document.querySelectorAll(".problems [data-line]")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const lines = source.value.split("\n");
    const above = lines.slice(0, link.dataset.line - 1);
    const start = above.reduce((sum, line) => sum + line.length + 1, 0);
    source.focus();
    source.setSelectionRange(start, start + (lines[above.length] ?? "").length);
    source.scrollTop = (above.length - 3) * parseFloat(getComputedStyle(source).lineHeight);
  });
}
