"""The Rust API, read from rustdoc's pages, which need no unstable option."""

import html
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from workspace import Workspace, output

CRATES = ["rocprof", "rocprof-markers", "rocprof-trace"]
# The other automatic traits differ between toolchains.
AUTOMATIC_TRAITS = re.compile(r"\b(Send|Sync|Unpin) for ")
# Types that are complete, so that users may build them and match on them in full.
CLOSED = {"rocprof::model::Argument", "rocprof::model::RegionId", "rocprof_trace::Address"}
# It exists to implement a dependency's trait.
ADAPTERS = {"rocprof::TracingLayer"}
# What the feature `serde` of `rocprof-trace` is for.
SERDE_TRAITS = {"Deserialize", "Serialize"}

DECLARATION = re.compile(r'<pre class="rust item-decl">(.*?)</pre>', re.S)
HEADER = re.compile(r'<h([34]) class="code-header">(.*?)</h\1>', re.S)
SECTION = re.compile(r'<h2 id="([\w-]+)"')
LINK = re.compile(r'<a class="\w+" href="([^"]*)"[^>]*>.*?</a>', re.S)


def features(workspace: Workspace) -> Iterator[str]:
    for name in [*CRATES, "rocprof-capi", "rocprof-cli"]:
        for feature, enabled in sorted(workspace.packages[name]["features"].items()):
            yield f"{name}/{feature}" + (f" = {' '.join(enabled)}" if feature == "default" else "")


def items(workspace: Workspace) -> Iterator[str]:
    """A line for each declaration, field, variant, method and trait, after its item's path."""
    folders = [workspace.target / "doc" / name.replace("-", "_") for name in CRATES]
    chosen = [
        f"{name}/{feature}"
        for name in CRATES
        for feature in workspace.packages[name]["features"]
        if feature != "disable"
    ]
    # Pages of items that have gone would stay.
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    output("cargo", "doc", "--quiet", "--workspace", "--no-deps", f"--features={','.join(chosen)}")
    pages = {path_of(it, folder): it for folder in folders for it in folder.rglob("*.*.html")}
    # Whether rustdoc links to another crate depends on which it documents first.
    linkable = {path.split("::")[-1] for path in pages if path.startswith("rocprof_trace::")}
    for path, page in sorted(pages.items()):
        # Rustdoc spells a re-exported marker differently, and shows its hidden bounds.
        text = pages.get(path.replace("rocprof::", "rocprof_markers::"), page).read_text()
        if not (declaration := DECLARATION.search(text)):
            continue
        if path not in CLOSED and not can_grow(plain(declaration[1])):
            workspace.faults.append(f"{path} cannot grow: make it #[non_exhaustive]")
        if path not in ADAPTERS:
            allowed = linkable | (SERDE_TRAITS if path.startswith("rocprof_trace::") else set())
            for name in sorted(foreign_types(declaration[1], text) - allowed):
                workspace.faults.append(f"{path} uses {name}: export that, or hide the use")
        yield from (f"{path}  {line}" for line in [*declared(declaration[1]), *implemented(text)])


def path_of(page: Path, folder: Path) -> str:
    """`rocprof::model::Region` for `rocprof/model/struct.Region.html`."""
    return "::".join([*page.relative_to(folder.parent).parent.parts, page.name.split(".")[1]])


def plain(markup: str) -> str:
    markup = re.sub(r'<summary.*?</summary>|<a href="#" class="tooltip".*?</a>', "", markup)
    markup = re.sub(r'<div class="code-attribute">(.*?)</div>', r"\1 ", markup)
    return html.unescape(re.sub(r"<[^>]*>", "", markup.replace("<div", " <div")))


def one_line(markup: str) -> str:
    text = " ".join(plain(markup).split())
    return text.replace("( ", "(").replace(", )", ")").rstrip(",")


def declared(markup: str) -> Iterator[str]:
    """The head, and then each member on a line, which is what stands one level in."""
    head, *members = re.split(r"\n {4}(?=[^ })])", plain(markup).rstrip(" ;}"))
    for part in [head, *members]:
        if "// Required" not in part and "// Provided" not in part:
            yield one_line(html.escape(part)).removesuffix(" {")


def sections(page: str) -> dict[str, list[tuple[str, str]]]:
    """Each section's headers, of level 3 for an `impl` and 4 for what is in it."""
    _, *parts = SECTION.split(page)
    return {name: HEADER.findall(body) for name, body in zip(parts[::2], parts[1::2], strict=True)}


def implemented(page: str) -> Iterator[str]:
    headers = sections(page)
    methods = [one_line(it) for level, it in headers.get("implementations", []) if level == "4"]
    yield from sorted(methods)
    traits = [
        one_line(it)
        for section in ["trait-implementations", "foreign-impls", "implementors"]
        for level, it in headers.get(section, [])
        if level == "3" or it.startswith("type")
    ]
    automatic = [one_line(it) for _, it in headers.get("synthetic-implementations", [])]
    traits += [it for it in automatic if AUTOMATIC_TRAITS.search(it)]
    # The bounds of a pinned projection's `Unpin` are in hidden types.
    traits = [it for it in traits if "__" not in it]
    simple = re.compile(r"impl(?:<'\w+>)? (!?\w+) for \w+(?:<'\w+>)?")
    names = {found[1] for it in traits if (found := simple.fullmatch(it))}
    if names := names - {"StructuralPartialEq"}:
        yield f"impl {', '.join(sorted(names))}"
    yield from sorted(it for it in traits if not simple.fullmatch(it))


def can_grow(declaration: str) -> bool:
    """Whether a field or a variant can be added, to the item and to each of its variants."""
    attributes, kind, body = re.split(r"pub (\w+)|$", declaration, maxsplit=1)
    if kind not in ("struct", "enum"):
        return True
    has_closed_variant = re.search(r"(?m)^ {4}\w+ \{", body)
    is_open = "#[non_exhaustive]" in attributes or "/* private field" in body
    return is_open and not has_closed_variant


def foreign_types(declaration: str, page: str) -> set[str]:
    """Rustdoc links each type that it can. One with no link is private or a dependency's."""
    headers = sections(page)
    signatures = [it for _, it in headers.get("implementations", [])]
    signatures += [it for level, it in headers.get("trait-implementations", []) if level == "3"]
    signatures += [] if "macro_rules" in declaration else [declaration]
    # Neither a variant nor the item's own name is a use, and a parameter's name is one letter.
    not_used = re.compile(r"(?m)^ {4}(#\[\w+\] +)?[A-Z]\w*|(struct|enum|trait|type|const) \w+|//.*")
    names: set[str] = set()
    for signature in signatures:
        names.update(plain(it[0]) for it in LINK.finditer(signature) if is_foreign(it[1]))
        unlinked = not_used.sub("", plain(LINK.sub("", signature)))
        names.update(re.findall(r"\b[A-Z]\w*[a-z]\w*\b", unlinked))
    return names - {"Self", "Item", "Output"}


def is_foreign(link: str) -> bool:
    if "://" in link:
        return not link.startswith("https://doc.rust-lang.org/")
    return link.lstrip("./").startswith(("rocprof_core/", "rocprof_profile/", "rocprof_sdk_sys/"))
