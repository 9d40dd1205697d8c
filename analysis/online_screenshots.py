"""Redraws the online guide's pictures: the player's screens, and the researcher's page."""

import io
import random
import tempfile
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps
from playwright.sync_api import Browser

import catmodel
from tests.online.browsing import LAPTOP, PHONE, awaits, chromium
from tests.online.scripted import Scripted
from tests.online.server import Served

OUT = Path(__file__).parents[1] / "docs" / "images" / "online.png"
HEIGHT, GAP = 360, 12


def screens(browser: Browser, url: str, device: Any) -> list[Image.Image]:
    """The last page before the first question, and that question."""
    with browser.new_context(**device) as context:
        (page := context.new_page()).goto(url)
        shots = []
        while True:
            state = awaits(page, "page", "key", "choice")
            shots.append(page.screenshot())
            if state == "choice":
                break
            key = page.get_attribute("body", "data-keys") or "Space"
            page.evaluate("delete document.body.dataset.waits")
            page.keyboard.press(key)
    return [ImageOps.contain(Image.open(io.BytesIO(it)), (1000, HEIGHT)) for it in shots[-2:]]


def draw_researchers_page(browser: Browser, folder: Path) -> None:
    """Its participants are scripts that guess, and their IDs are made up."""
    path, chance = catmodel.new_design("shj", folder / "simulated.toml"), random.Random(0)
    path.write_text(path.read_text("utf-8") + '\n[consent]\npages = ["Do you agree?"]\n', "utf-8")
    with Served(path, folder / "watched", cap=70) as served:
        people = [Scripted(served.port, PROLIFIC_PID=chance.randbytes(12).hex()) for _ in range(5)]
        for person, n_tasks in zip(people, [10**6, 90, 8, 0], strict=False):
            person.work(n_tasks, lambda number, _: chance.randrange(2) if number else 0)
        people[-1].post("greeting", {"link": people[-1].link, "obstacle": "too_small"})
        with browser.new_context(viewport={"width": 1180, "height": 600}) as context:
            (page := context.new_page()).goto(served.url + served.secret)
            picture = Image.open(io.BytesIO(page.screenshot(full_page=True)))
    picture.quantize(64).save(OUT.with_name("watching.png"), optimize=True)


def main() -> None:
    images = []
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        draw_researchers_page(browser, Path(name))
        with Served("one-relevant", Path(name, "keys")) as served:
            images += screens(browser, f"{served.url}?participant=1", LAPTOP)[1:]
        with Served("weather", Path(name, "taps")) as served:
            images += screens(browser, f"{served.url}?participant=1", PHONE)
    sheet = Image.new("RGB", (sum(it.width + GAP for it in images) - GAP, HEIGHT), "white")
    left = 0
    for image in images:
        sheet.paste(image, (left, 0))
        left += image.width + GAP
    sheet.save(OUT, optimize=True)


if __name__ == "__main__":
    main()
