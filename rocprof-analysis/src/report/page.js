
const tables = [...document.querySelectorAll("table")].map((element) => new Table(element));
const tableCalled = (label) => tables.find((table) => table.frame.ariaLabel === label);
const [tree, kernels] = ["The region tree", "Kernels"].map(tableCalled);
const search = new Search(tables);

for (const template of document.querySelectorAll("template[data-row]")) {
  tree.rows[template.dataset.row]?.offerKernels(template);
}

/** Follows a link to a row. If the row was cut for size, the link leads to its section. */
function follow(event, table, isTarget) {
  const row = table?.rows.find(isTarget);
  if (!row) return;
  event.preventDefault();
  if (row.element.hidden) search.clear();
  row.element.querySelector(".whole")?.setAttribute("open", "");
  table.reveal(row);
  if (row.opener) row.showKernels(true);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (link?.matches(".kernel")) follow(event, kernels, (row) => row.name === link.textContent);
  if (link?.dataset.path) follow(event, tree, (row) => row.path === link.dataset.path);
});

const theme = document.documentElement.classList;
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const followSystem = () => theme.toggle("dark", systemIsDark.matches);
followSystem();
systemIsDark.addEventListener("change", followSystem);
document.getElementById("theme").addEventListener("click", () => theme.toggle("dark"));
