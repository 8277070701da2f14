// Navigation, figure enlargement and printing.

const contents = document.getElementById("contents");
const contentsLinks = [...contents.querySelectorAll("a")];
const getTarget = (link) => document.getElementById(link.getAttribute("href").slice(1));

function markCurrentSection() {
  const current = contentsLinks.findLast((link) => getTarget(link).getBoundingClientRect().top < innerHeight / 4) ?? contentsLinks[0];
  for (const link of contentsLinks) link.setAttribute("aria-current", link === current);
  document.querySelector(".current-title").textContent = current.textContent;
}
addEventListener("scroll", markCurrentSection, { passive: true });
markCurrentSection();

for (const link of document.querySelectorAll('a[href^="#"]')) {
  link.addEventListener("click", (event) => {
    contents.togglePopover(false);
    // In a notebook iframe, a fragment link would navigate to the notebook's URL.
    if (window.self === window.top) return;
    event.preventDefault();
    getTarget(link).scrollIntoView();
  });
}

for (const button of document.querySelectorAll("button.enlarge")) {
  button.addEventListener("click", () => button.setAttribute("aria-pressed", button.closest(".plot").classList.toggle("enlarged")));
}

// While printing, collapsed blocks are expanded, and those with a long table move to the end.
const MAX_INLINE_ROW_COUNT = 30;
const longTables = document.getElementById("long-tables");
let undoSteps = [];

function moveToLongTables(element, number) {
  const title = element.closest("section").querySelector("h2").textContent;
  const caption = element.querySelector("summary").textContent;
  const note = Object.assign(document.createElement("p"), { className: "note", textContent: `Table L${number}, at the end: ${caption}` });
  const heading = Object.assign(document.createElement("h3"), { textContent: `Table L${number}. ${title}` });
  element.replaceWith(note);
  longTables.append(heading, element);
  longTables.hidden = false;
  undoSteps.push(() => {
    note.replaceWith(element);
    heading.remove();
  });
}

addEventListener("beforeprint", () => {
  for (const element of document.querySelectorAll("details:not([open])")) {
    element.open = true;
    undoSteps.push(() => (element.open = false));
  }
  [...document.querySelectorAll("main > section:not(#long-tables) > details.table")]
    .filter((element) => element.querySelector("tbody").rows.length > MAX_INLINE_ROW_COUNT)
    .forEach((element, index) => moveToLongTables(element, index + 1));
});
addEventListener("afterprint", () => {
  for (const undo of undoSteps) undo();
  undoSteps = [];
  longTables.hidden = true;
});
