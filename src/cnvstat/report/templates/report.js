const natural = new Intl.Collator("en", { numeric: true });

for (const listing of document.querySelectorAll("details")) {
  const body = listing.querySelector("tbody");
  const headings = [...listing.querySelectorAll("th")];

  listing.querySelector("input")?.addEventListener("input", (event) => {
    const wanted = event.target.value.trim().toLowerCase();
    for (const row of body.rows) {
      row.hidden = ![...row.cells].some((cell) => cell.textContent.toLowerCase().includes(wanted));
    }
  });

  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const number = (text) => Number(text.replaceAll(/[,≤]/g, ""));
    const compare = heading.classList.contains("number")
      ? (a, b) => number(a) - number(b)
      : natural.compare;
    const rows = [...body.rows].sort((first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[column].textContent);
      // Missing values go last in either direction.
      return a === "NA" || b === "NA" ? (a === "NA") - (b === "NA") : sign * compare(a, b);
    });
    body.append(...rows);
  }));
}
