
/** The search box, which filters every table and keeps the matches in view. */
class Search {
  /** The table whose matches the reader is looking at. */
  current = null;

  constructor(tables) {
    this.tables = tables;
    this.box = document.getElementById("search");
    this.count = document.getElementById("found");
    this.box.addEventListener("input", () => this.filterInPlace());
    document.addEventListener("keydown", (event) => this.onKey(event));
    // After Back, the browser refills the box without an event.
    addEventListener("pageshow", () => this.filter());
  }

  filter() {
    const words = this.box.value.toLowerCase().split(/\s+/).filter(Boolean);
    document.body.classList.toggle("searching", words.length > 0);
    for (const table of this.tables) table.filter(words);
    const matches = this.matches().length;
    this.count.value = words.length ? `${matches} ${matches === 1 ? "match" : "matches"}` : "";
  }

  /** Filters, and then scrolls to undo what the tables above have shrunk or grown by. */
  filterInPlace() {
    const top = this.box.closest("nav").offsetHeight;
    const placeOf = (table) => table.frame.closest("details:not([open])") ?? table.frame;
    const places = this.tables.filter((table) => !table.frame.hidden).map((table) => {
      const box = placeOf(table).getBoundingClientRect();
      // Outside the window this is negative, by the distance.
      const inView = Math.min(box.bottom, innerHeight) - Math.max(box.top, top);
      const stays = table === this.current && inView > 0;
      return { table, top: box.top, rank: stays ? Infinity : inView };
    });
    this.filter();

    const nearest = places.sort((a, b) => b.rank - a.rank).find((it) => !it.table.frame.hidden);
    this.current = nearest?.table ?? this.tables.find((table) => !table.frame.hidden);
    if (!this.current) return;
    const first = this.current.matches()[0];
    if (first) this.current.frame.closest("details")?.setAttribute("open", "");
    const isInPlace = nearest && (!first || (nearest.top >= top && nearest.top < innerHeight / 2));
    const roomForHeading = 64;
    const wanted = isInPlace ? nearest.top : top + roomForHeading;
    scrollBy(0, placeOf(this.current).getBoundingClientRect().top - wanted);
    first?.element.cells[0].scrollIntoView({ block: "nearest" });
  }

  clear() {
    if (!this.box.value) return;
    this.box.value = "";
    this.filterInPlace();
  }

  matches() {
    return this.tables.flatMap((table) => table.matches().map((row) => ({ table, row })));
  }

  /** Goes `step` matches on from the focus, or else to the first in view. */
  goToMatch(step) {
    const matches = this.matches();
    const focused = matches.findIndex((it) => it.row.element.contains(document.activeElement));
    const match =
      focused >= 0
        ? matches.at((focused + step) % matches.length)
        : (matches.find((it) => it.table === this.current) ?? matches[0]);
    if (!match) return;
    this.current = match.table;
    match.table.reveal(match.row);
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.isComposing) return;
    const inBox = {
      Enter: () => this.goToMatch(1),
      ArrowDown: () => this.goToMatch(1),
    };
    const elsewhere = {
      "/": () => {
        this.box.focus({ preventScroll: true });
        this.box.select();
      },
      n: () => this.goToMatch(1),
      N: () => this.goToMatch(-1),
      Escape: () => this.clear(),
    };
    const action = (event.target === this.box ? inBox : elsewhere)[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
