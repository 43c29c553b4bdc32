"use strict";

/** A longer table scrolls, and says how long it is. */
const ROWS_IN_VIEW = 15;

const search = document.getElementById("search");
const collator = new Intl.Collator(undefined, { numeric: true });

/** A table's rows as a tree. A flat table is a tree of one level. */
class Table {
  constructor(element) {
    this.body = element.tBodies[0];
    this.status = element.parentElement.nextElementSibling;
    this.headings = [...element.tHead.rows[0].cells];
    this.roots = [];
    const ancestors = [];
    for (const row of this.body.rows) {
      const node = { row, children: [], isOpen: true, text: row.textContent.toLowerCase() };
      ancestors.length = Number(row.dataset.depth ?? 0);
      const parent = ancestors.at(-1);
      if (parent?.children.length === 0) this.addToggle(parent);
      (parent?.children ?? this.roots).push(node);
      ancestors.push(node);
    }
    for (const heading of this.headings) {
      heading.firstChild.addEventListener("click", () => this.sortBy(heading));
    }
    this.filter();
  }

  addToggle(node) {
    const cell = node.row.querySelector(".branch");
    const toggle = document.createElement("button");
    toggle.ariaLabel = `Regions in ${cell.textContent}`;
    toggle.ariaExpanded = true;
    toggle.addEventListener("click", () => {
      toggle.ariaExpanded = node.isOpen = !node.isOpen;
      this.filter();
    });
    cell.prepend(toggle);
  }

  /** Sorts siblings among themselves: numbers from the largest at first, and texts from A. */
  sortBy(heading) {
    const isNumeric = heading.classList.contains("number");
    const descends = heading.ariaSort ? heading.ariaSort === "ascending" : isNumeric;
    for (const other of this.headings) other.ariaSort = null;
    heading.ariaSort = descends ? "descending" : "ascending";

    const cell = (node) => node.row.cells[heading.cellIndex];
    const number = (node) => Number(cell(node).dataset.v ?? -Number.MAX_VALUE);
    const compare = isNumeric
      ? (a, b) => number(a) - number(b)
      : (a, b) => collator.compare(cell(a).textContent, cell(b).textContent);
    const place = (nodes) => {
      nodes.sort((a, b) => (descends ? compare(b, a) : compare(a, b)));
      for (const node of nodes) {
        this.body.append(node.row);
        place(node.children);
      }
    };
    place(this.roots);
  }

  /** Shows the rows that match the search, with their ancestors, or else those that are open. */
  filter() {
    const wanted = search.value.trim().toLowerCase();
    let matches = 0;
    const show = (nodes, isInView) => {
      let anyShown = false;
      for (const node of nodes) {
        const isMatch = node.text.includes(wanted);
        const leadsToMatch = show(node.children, isInView && node.isOpen);
        node.row.hidden = wanted ? !isMatch && !leadsToMatch : !isInView;
        anyShown ||= !node.row.hidden;
        matches += isMatch;
      }
      return anyShown;
    };
    show(this.roots, true);
    const rows = this.body.rows.length;
    const length = rows > ROWS_IN_VIEW ? `${rows} rows` : "";
    this.status.textContent = wanted ? `Rows that match: ${matches} of ${rows}` : length;
  }
}

const tables = [...document.querySelectorAll("table")].map((element) => new Table(element));
search.addEventListener("input", () => tables.forEach((table) => table.filter()));
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});

const theme = document.documentElement.classList;
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const followSystem = () => theme.toggle("dark", systemIsDark.matches);
followSystem();
systemIsDark.addEventListener("change", followSystem);
document.getElementById("theme").addEventListener("click", () => theme.toggle("dark"));
