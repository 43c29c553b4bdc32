
/** A longer table scrolls, and says how long it is. */
const ROWS_IN_VIEW = 15;

const collator = new Intl.Collator(undefined, { numeric: true });

/** Wraps the first occurrence of `word` in each text under `element` in a mark. */
function mark(element, word) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts) {
    const start = text.data.toLowerCase().indexOf(word);
    // Lower case can be longer than the text itself.
    if (start < 0 || start + word.length > text.length) continue;
    const found = text.splitText(start);
    found.splitText(word.length);
    const wrapper = document.createElement("mark");
    found.replaceWith(wrapper);
    wrapper.append(found);
  }
}

/** One row of a table, and in a tree the rows below it. */
class Row {
  children = [];
  isOpen = true;
  isMatch = false;
  /** The row under a region that lists its kernels, while it is open. */
  kernels = null;

  constructor(element, parent) {
    this.element = element;
    this.parent = parent;
    this.labels = [...element.querySelectorAll(".text, .branch")];
    this.text = this.labels.map((cell) => cell.textContent.toLowerCase()).join(" ");
    const first = element.cells[0];
    this.name = (first.querySelector(".whole summary") ?? first).textContent;
    this.path = parent ? `${parent.path}/${this.name}` : this.name;
  }

  /** Every word must be in the row or its path, and one must reach the row itself. */
  matches(words) {
    const path = this.path.toLowerCase();
    const reaches = (word) =>
      this.text.includes(word) ||
      (path.includes(word) && path.lastIndexOf(word) + word.length > path.length - this.name.length);
    return words.some(reaches) && words.every((word) => reaches(word) || path.includes(word));
  }

  markMatches(words) {
    if (this.isMatch) {
      for (const old of this.element.querySelectorAll("mark")) old.replaceWith(...old.childNodes);
      this.element.normalize();
    }
    this.isMatch = this.matches(words);
    if (!this.isMatch) return;
    for (const word of words.flatMap((word) => word.split("/")).filter(Boolean)) {
      for (const cell of this.labels) mark(cell, word);
    }
  }

  /** Makes the region's name a button that opens `template` under it. */
  offerKernels(template) {
    const cell = this.element.cells[0];
    this.template = template;
    this.opener = document.createElement("button");
    this.opener.className = "opener";
    this.opener.title = "Its heaviest kernels";
    this.opener.ariaExpanded = false;
    // A long name unfolds when clicked, so it cannot be the button.
    if (cell.querySelector("details")) this.opener.append("kernels");
    else this.opener.append(cell.lastChild);
    cell.append(this.opener);
    this.element.classList.add("opens");
    this.element.addEventListener("click", (event) => {
      if (!event.target.closest(".toggle, details")) this.showKernels(!this.kernels);
    });
  }

  showKernels(isShown) {
    this.kernels?.remove();
    this.kernels = isShown ? document.createElement("tr") : null;
    this.opener.ariaExpanded = isShown;
    if (!isShown) return;
    const cell = this.kernels.insertCell();
    cell.colSpan = this.element.cells.length;
    cell.appendChild(document.createElement("div")).append(this.template.content.cloneNode(true));
    this.kernels.className = "detail";
    this.element.after(this.kernels);
    this.kernels.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** Takes the focus to the row's main control, so that Enter opens it. */
  focus() {
    this.element.tabIndex = -1;
    const control = this.opener ?? this.element.querySelector("summary, a, button");
    (control ?? this.element).focus({ preventScroll: true });
    this.element.cells[0].scrollIntoView({ block: "nearest" });
  }
}

/** A table's rows as a tree. A flat table is a tree of one level. */
class Table {
  /** In the order in which they were written. */
  rows = [];
  roots = [];
  words = [];

  constructor(element) {
    this.frame = element.parentElement;
    this.body = element.tBodies[0];
    this.status = this.frame.nextElementSibling;
    this.headings = [...element.tHead.rows[0].cells];
    const ancestors = [];
    for (const element of [...this.body.rows]) {
      ancestors.length = Number(element.dataset.depth ?? 0);
      const parent = ancestors.at(-1);
      const row = new Row(element, parent);
      if (parent?.children.length === 0) this.addToggle(parent);
      (parent?.children ?? this.roots).push(row);
      ancestors.push(row);
      this.rows.push(row);
    }
    for (const heading of this.headings) {
      heading.firstChild.addEventListener("click", () => this.sortBy(heading));
    }
    this.frame.addEventListener("keydown", (event) => this.moveFocus(event));
  }

  addToggle(row) {
    row.toggle = document.createElement("button");
    row.toggle.className = "toggle";
    row.toggle.ariaLabel = `Regions in ${row.name}`;
    row.toggle.ariaExpanded = true;
    row.toggle.addEventListener("click", () => this.setOpen(row, !row.isOpen));
    row.element.cells[0].prepend(row.toggle);
  }

  setOpen(row, isOpen) {
    row.toggle.ariaExpanded = row.isOpen = isOpen;
    this.hideRows();
  }

  /** The rows from top to bottom. */
  inOrder(rows = this.roots) {
    return rows.flatMap((row) => [row, ...this.inOrder(row.children)]);
  }

  matches() {
    return this.inOrder().filter((row) => row.isMatch);
  }

  /** Sorts siblings among themselves: numbers from the largest at first, and texts from A. */
  sortBy(heading) {
    const isNumeric = heading.classList.contains("number");
    const descends = heading.ariaSort ? heading.ariaSort === "ascending" : isNumeric;
    for (const other of this.headings) other.ariaSort = null;
    heading.ariaSort = descends ? "descending" : "ascending";

    const cell = (row) => row.element.cells[heading.cellIndex];
    const number = (row) => Number(cell(row).dataset.v ?? -Number.MAX_VALUE);
    const compare = isNumeric
      ? (a, b) => number(a) - number(b)
      : (a, b) => collator.compare(cell(a).textContent, cell(b).textContent);
    for (const siblings of [this.roots, ...this.rows.map((row) => row.children)]) {
      siblings.sort((a, b) => (descends ? compare(b, a) : compare(a, b)));
    }
    for (const row of this.inOrder()) {
      this.body.append(row.element);
      if (row.kernels) this.body.append(row.kernels);
    }
    this.frame.scrollTop = 0;
  }

  filter(words) {
    this.words = words;
    for (const row of this.rows) row.markMatches(words);
    this.hideRows();
    const [matches, rows] = [this.matches().length, this.rows.length];
    const length = rows > ROWS_IN_VIEW ? `${rows} rows` : "";
    const found = matches ? `Rows that match: ${matches} of ${rows}` : "No row matches.";
    this.status.textContent = words.length ? found : length;
    this.frame.hidden = words.length > 0 && matches === 0;
    this.frame.scrollTop = 0;
  }

  /** Leaves the matches with their ancestors, or without a search the rows that are open. */
  hideRows(rows = this.roots, isInView = true) {
    for (const row of rows) {
      this.hideRows(row.children, isInView && row.isOpen);
      const leadsToMatch = row.isMatch || row.children.some((child) => !child.element.hidden);
      row.element.hidden = this.words.length ? !leadsToMatch : !isInView;
      if (row.kernels) row.kernels.hidden = row.element.hidden;
    }
  }

  /** Opens whatever hides `row`, and takes the focus to it. */
  reveal(row) {
    this.frame.closest("details")?.setAttribute("open", "");
    for (let above = row.parent; above; above = above.parent) {
      if (!above.isOpen) this.setOpen(above, true);
    }
    row.focus();
  }

  moveFocus(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    const shown = this.inOrder().filter((row) => !row.element.hidden);
    const holdsFocus = (row) => row.element.contains(event.target) || row.kernels?.contains(event.target);
    const next = shown[shown.findIndex(holdsFocus) + step];
    if (!next) return;
    event.preventDefault();
    next.focus();
  }
}
