function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const isNumber = heading.classList.contains("number");
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const keyOf = (row) => {
    const cell = row.cells[heading.cellIndex];
    return isNumber ? cell.dataset.value : cell.textContent;
  };
  const compare = (a, b) => {
    if (a === "" || b === "") return (a === "") - (b === ""); // unknown goes last, in either direction
    return direction * (isNumber ? a - b : a.localeCompare(b));
  };
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  body.append(...[...body.rows].sort((a, b) => compare(keyOf(a), keyOf(b))));
}

for (const heading of document.querySelectorAll("th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  heading.append(button);
  heading.addEventListener("click", () => sortBy(heading));
}

for (const link of document.querySelectorAll("a[href^='#']")) {
  link.addEventListener("click", () => document.querySelector(link.hash)?.setAttribute("open", ""));
}
