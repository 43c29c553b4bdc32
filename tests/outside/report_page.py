"""Uses reports in Chromium, with the network off.

Takes the folder of pages that `rocprof-cli/tests/command/browser.rs` writes, and the name of the
region and kernel in `runs.html` that looks like markup.
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import Locator, Page, sync_playwright

WIDE = {"width": 1280, "height": 720}
NARROW = {"width": 420, "height": 800}
# The width that an A4 page has for text.
PAPER = {"width": 718, "height": 1000}

# Whether the element is what one sees at its own top left corner.
IS_IN_SIGHT = """element => {
    const box = element.getClientRects()[0];
    return !!box && element.contains(document.elementFromPoint(box.left + 3, box.top + 6));
}"""


def table(page: Page, label: str) -> Locator:
    return page.locator(f".scroll[aria-label='{label}']").first


def names(page: Page, label: str = "The region tree") -> list[str]:
    cells = table(page, label).locator("tbody tr:not(.detail) > td:first-child:visible")
    return [text.strip() for text in cells.all_inner_texts()]


def launched(page: Page) -> list[str]:
    return page.locator(".launched a:visible").all_inner_texts()


def is_in_sight(element: Locator) -> bool:
    return element.first.evaluate(IS_IN_SIGHT)


def search(page: Page, words: str) -> None:
    page.locator("#search").fill(words)


def tab_to(page: Page, selector: str) -> None:
    target = page.locator(selector).first
    for _ in range(100):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError(f"the keyboard does not reach {selector}")


def is_dark(page: Page) -> bool:
    colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
    return int(colour.removeprefix("rgb(").split(",")[0]) < 128


def check_theme(page: Page) -> None:
    assert is_dark(page)
    tab_to(page, "#theme")
    page.keyboard.press("Enter")
    assert not is_dark(page)


def check_tree_from_the_keyboard(page: Page, name: str) -> None:
    assert names(page) == ["step", "load", "forward", name, "tiny"], names(page)
    tab_to(page, "#regions th:has-text('Own') button")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    assert names(page) == ["step", "forward", "tiny", name, "load"], names(page)
    tab_to(page, "#regions td:has-text('forward') .toggle")
    page.keyboard.press("Space")
    assert names(page) == ["step", "forward", "load"], names(page)


def check_names_stay_text(page: Page, name: str) -> None:
    page.keyboard.type("/ONERROR")
    assert names(page) == ["step", "forward", name], names(page)
    assert names(page, "Kernels") == [name]
    table(page, "The region tree").locator(".opener").last.click()
    assert launched(page) == [name]
    assert page.locator("img").count() == 0


def check_kernels_of_regions(page: Page) -> None:
    page.locator(".opener", has_text="(no region)").click()
    assert launched(page) == ["stray"]
    page.locator(".opener", has_text="(no region)").click()
    page.locator(".opener", has_text="forward").click()
    short = "layer_norm<TensorList, Mean, …>"
    assert launched(page) == ["cutlass_bf16_s1688gemm", "cutlass_f32_sgemm", short]
    page.locator(".launched a").last.click()
    whole = page.locator(".whole[open] code")
    assert is_in_sight(page.locator(".whole[open]"))
    assert whole.inner_text().endswith("Mean<float> >(int, Last*)")


def check_timelines(page: Page) -> None:
    typical, slowest = page.locator(".timeline").all()
    assert "number 26" in slowest.inner_text()
    loads = [it.locator("a[data-path='step/load']").bounding_box() for it in (typical, slowest)]
    assert 8.5 < loads[1]["width"] / loads[0]["width"] < 9.5, loads
    on_gpu = typical.locator(".lane").last.locator("a[data-path='step/forward']")
    assert on_gpu.get_attribute("title") == "step/forward: 500 µs in 2 kernels and copies"
    on_gpu.click()
    assert launched(page)[0] == "cutlass_bf16_s1688gemm"
    assert is_in_sight(page.locator(".launched a"))


def check_words_and_paths(page: Page) -> None:
    search(page, "multi_tensor")
    operations = [name.split(", ")[1] for name in names(page, "Kernels")]
    assert sorted(operations) == ["Sqrt", "divides", "plus"], operations
    search(page, "gemm bf16")
    assert names(page, "Kernels") == ["cutlass_bf16_s1688gemm"]
    for words in ("step/forward", "forward step"):
        search(page, words)
        assert names(page) == ["step", "forward"], names(page)
    search(page, "hipLaunch")
    assert names(page, "API calls") == ["hipLaunchKernel"]
    assert is_in_sight(table(page, "API calls").locator("mark"))


def check_matches_stay_in_view(page: Page) -> None:
    page.locator("nav a[href='#kernels']").click()
    page.keyboard.press("/")
    for letter in "layer_norm":
        page.keyboard.type(letter)
        assert is_in_sight(table(page, "Kernels").locator("mark:visible")), letter
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    assert page.locator(".whole[open] summary").inner_text().startswith("layer_norm")
    page.keyboard.press("Shift+N")
    assert page.evaluate("document.activeElement.closest('section').id") != "kernels"
    page.keyboard.press("Escape")
    assert len(names(page, "Kernels")) == 47


def check_sort_and_back(page: Page) -> None:
    kernels = table(page, "Kernels")
    kernels.evaluate("element => element.scrollTop = 500")
    kernels.locator("th button", has_text="Calls").click()
    assert kernels.evaluate("element => element.scrollTop") == 0
    search(page, "sgemm")
    page.goto("about:blank")
    page.go_back()
    page.locator("#found", has_text="match").wait_for()
    assert names(page, "Kernels") == ["cutlass_f32_sgemm"]


def check_deep_tree(page: Page) -> None:
    page.keyboard.type("/level59/level60")
    assert len(names(page)) == 60
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    assert launched(page) == ["deepest"] and is_in_sight(page.locator(".launched a"))
    page.keyboard.press("ArrowUp")
    assert page.evaluate("document.activeElement.textContent") == "level59"


def check_cut_tables(page: Page) -> None:
    assert page.locator("#regions > p", has_text="and 200 more").count() == 1
    assert page.locator("#kernels > p", has_text="and 700 more").count() == 1
    search(page, "region999")
    page.locator(".opener:visible").click()
    page.locator(".launched a", has_text="k999").click()
    assert page.url.endswith("#kernels")


def check_instructions(page: Page) -> None:
    page.keyboard.type("/waitcnt a.hip")
    assert names(page, "Samples by instruction") == ["s_waitcnt vmcnt(0)"]


def check_ranks(page: Page) -> None:
    assert len(names(page, "Ranks")) == 64
    for _ in range(2):
        table(page, "Ranks").locator("th button").first.click()
    assert names(page, "Ranks")[:2] == ["rank 63", "rank 62"], names(page, "Ranks")


def check_layouts(page: Page) -> None:
    """In a narrow window a row's name stays in sight, and on paper every column fits."""
    page.set_viewport_size(NARROW)
    assert page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"]
    for frame in page.locator("section > .scroll").all():
        frame.evaluate("it => { it.scrollIntoView(); it.scrollLeft = it.scrollWidth; }")
        cells = frame.locator("tbody tr").first.locator("td")
        assert is_in_sight(cells.first), frame.get_attribute("aria-label")
    page.emulate_media(media="print")
    page.set_viewport_size(PAPER)
    overflows = "all => all.filter(it => it.scrollWidth > it.clientWidth).map(it => it.ariaLabel)"
    assert page.locator("section > .scroll").evaluate_all(overflows) == []
    assert not is_dark(page)
    page.emulate_media(media="screen")
    page.set_viewport_size(WIDE)


def main() -> None:
    folder, name = Path(sys.argv[1]).resolve(), sys.argv[2]
    chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")
    pages, mishaps = {path.stem: path.as_uri() for path in folder.glob("*.html")}, []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(offline=True, color_scheme="dark", viewport=WIDE)
        for event in ("console", "dialog", "pageerror", "request"):
            page.on(
                event, lambda it: getattr(it, "url", None) in pages.values() or mishaps.append(it)
            )

        def opened(stem: str) -> Page:
            page.goto("about:blank")
            page.goto(pages[stem])
            return page

        check_theme(opened("runs"))
        check_tree_from_the_keyboard(page, name)
        check_names_stay_text(page, name)
        check_kernels_of_regions(opened("training"))
        check_words_and_paths(page)
        check_timelines(opened("training"))
        check_matches_stay_in_view(opened("training"))
        check_sort_and_back(page)
        check_deep_tree(opened("deep"))
        check_cut_tables(opened("cut"))
        check_instructions(opened("samples"))
        check_ranks(opened("ranks"))
        for stem in pages:
            check_layouts(opened(stem))
    assert not mishaps, mishaps
    print("checked")


if __name__ == "__main__":
    main()
