"""How each kind of display is drawn, and lettering in any script."""

import itertools
import math
import resource
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import font_manager, get_data_path
from PIL import Image, ImageDraw, ImageFont, features

import catmodel
from catmodel._experiment.browser.materials import Media
from catmodel._experiment.designs import displays
from catmodel._experiment.designs.assignment import assign
from catmodel._experiment.designs.display import Levels, View
from catmodel._experiment.designs.displays import DISPLAYS
from catmodel._experiment.designs.displays.ready_made import scaled_photo
from catmodel._experiment.designs.drawings import direction_of
from catmodel._experiment.designs.loading import load_design
from catmodel._experiment.designs.pages import notice
from catmodel._experiment.designs.presentation import Assignment, Monitor, viewing_of
from catmodel._experiment.designs.steps import Picture
from catmodel._experiment.designs.stimuli import CategoryStructure, Stimulus
from catmodel._experiment.designs.stimulus_sources import LEVELS, moves_at
from catmodel._experiment.screens.lettering import Lettering, choose_font
from tests.helpers import ROOT, refusal, sequence, write
from tests.lab_designs import design
from tests.small_designs import CREATURE, look_of, picture_of, scenes_of, small, step_of, timelines

pytestmark = pytest.mark.usefixtures("in_tmp")
FOLDER = """\
format_version = 2
questions.style.options = ["A", "Bö"]
stimuli.old.folder = "my pictures"
phases = [{ name = "training", stimuli = "old", order = "fixed" }]
display = { kind = "image", size = 0.3 }
"""
MONITOR = "[monitor]\nwidth_cm = 40\ndistance_cm = 57.29\n"


def folder_design(*changes, size=(60, 20), names=("A/2.png", "A/10.PNG", "Bö/1.jpg")):
    for at, name in enumerate(names):
        Path("my pictures", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", size, (255, 0, 40 * at)).save(Path("my pictures", name))
    return write("d.toml", FOLDER.replace(*changes) if changes else FOLDER)


@pytest.mark.parametrize(
    ("kind", "names"), [("cues", ("fever", "cough")), ("cards", ("stars", "crosses"))]
)
def test_an_absent_cue_leaves_no_gap_so_a_place_gives_nothing_away(kind, names):
    display = f'kind = "{kind}"\nfeatures = {{ a = "{names[0]}", b = "{names[1]}" }}'
    one_each = '["a", 1, 0, "A"], ["b", 0, 1, "B"], ["both", 1, 1, "B"], ["none", 0, 0, "B"]'
    changes = CREATURE, display, '["A1", true, true, "A"], ["B1", false, false, "B"]', one_each
    path = small(*changes, then="blocks = 40")
    scenes, looks = scenes_of(path, unit=100), {}
    for timeline in timelines(path):
        image = picture_of(scenes, timeline)
        looks.setdefault(timeline.trial.stimulus.name, Counter())[image.size, image.tobytes()] += 1
        assert step_of(timeline, "feedback").shows[0] == step_of(timeline, "stimulus").shows[0]
    assert {name: len(it) for name, it in looks.items()} == {"a": 1, "b": 1, "both": 2, "none": 1}
    assert min(looks["both"].values()) > 10
    a, b, both = (next(iter(looks[name]))[0][kind == "cues"] for name in ("a", "b", "both"))
    assert a == b == pytest.approx(both / 2, abs=1)
    fixed = small(*changes, "kind =", 'places = "fixed"\nkind =', then="blocks = 9")
    assert {it.picture().places for it in timelines(fixed)} == {("a", "b")}


def test_every_dot_is_drawn_at_its_coordinates():
    timeline = timelines("dot-patterns")[0]
    is_ink = np.asarray(picture_of(scenes_of("dot-patterns", unit=867), timeline))[..., 0] < 128
    # 52 cells of 10 pixels.
    assert is_ink.shape == (520, 520)
    x, y = np.reshape(list(timeline.trial.stimulus.values.values()), (9, 2)).T
    assert is_ink[260 - 10 * y, 260 + 10 * x].all()
    assert is_ink.sum() == pytest.approx(9 * np.pi * 25, rel=0.15)


def test_levels_swap_rotate_or_run_backwards_over_slots():
    text = """\
attributes.pattern.type = "boolean"
attributes.colour = { type = "nominal", values = ["red", "green", "blue"] }
attributes.size = { type = "numeric", range = [0, 10] }
questions.q.options = ["A", "B"]
phases = [{ name = "test", stimuli = "random", trials = 1, feedback = false }]
display = { kind = "shape", counterbalance_levels = true, values.size = [0.5, 1] }
"""
    path, values = write("d.toml", text), {"pattern": True, "colour": "red", "size": 2}
    looks = [look_of(path, values, slot) for slot in range(1, 7)]
    assert [it["colour"] for it in looks] == ["red", "green", "blue"] * 2
    assert [it["pattern"] for it in looks] == ["stripes", "spots"] * 3
    assert [it["size"] for it in looks] == pytest.approx([0.6, 0.9] * 3)


def test_a_folder_gives_images_their_categories_and_no_attributes():
    path = folder_design()
    for name in ("A/Thumbs.db", "A/._2.png", "notes.txt"):
        write(Path("my pictures", name), "not a picture")
    rows = sequence(path)
    assert list(rows["stimulus"].str.removeprefix("my pictures/")) == [
        "A/2.png",
        "A/10.PNG",
        "Bö/1.jpg",
    ]
    assert list(rows["category"]) == ["A", "A", "Bö"] and rows.filter(like="attr_").empty
    assert "Not used in my pictures: " in (note := catmodel.preview(path).summary[-1])
    assert "notes.txt" in note


def test_a_folder_named_on_a_mac_is_the_same_category():
    path = folder_design(names=["A/1.png", "Bo\u0308/1.png"])
    assert list(sequence(path)["category"]) == ["A", "Bö"]
    assert picture_of(scenes_of(path), timelines(path)[1]).size == (360, 120)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["A/1.png", "C/1.png"], "my pictures/C/1.png, column style: Unknown option 'C'"),
        (["A/1.png", "Bö/1.png", "loose.png"], "(my pictures/loose.png) has no category"),
        (["A/too/deep.png"], "holds no images. Put them in a folder for each category"),
        ([], "d.toml, stimuli.old.folder: "),
    ],
)
def test_a_mistake_in_a_folder(names, message):
    assert message in refusal(load_design, folder_design(names=names))


@pytest.mark.parametrize(
    ("version", "size", "drawn", "remark"),
    [
        (2, (60, 20), (360, 120), "Nothing is counterbalanced"),
        (2, (20, 60), (40, 120), "Nothing is counterbalanced"),
        (2, (100, 10), (500, 50), "Too wide for the screen"),
        (1, (60, 20), (120, 40), "size sets an image's longer side"),
        (1, (20, 60), (40, 120), "Nothing is counterbalanced"),
    ],
)
def test_size_is_an_images_height_but_in_version_1_its_longer_side(version, size, drawn, remark):
    path = folder_design("version = 2", f"version = {version}", size=size)
    assert picture_of(scenes_of(path), timelines(path)[0]).size == drawn
    assert remark in catmodel.preview(path).summary[-1]


@pytest.mark.parametrize(("degrees", "centimetres"), [(1, 1), (10, 10.024), (25, 25.402)])
def test_degrees_are_the_right_centimetres_at_the_centre(degrees, centimetres):
    display = f'display = {{ units = "degrees", size = {degrees}, layout = "alone" }}\n'
    path = small(then=display + MONITOR.replace("40", "60"))
    # 1200 by 1000 pixels, so 20 to a centimetre.
    viewing = viewing_of(Monitor(width_cm=60, distance_cm=57.29), 1.2)
    [layer] = scenes_of(path, unit=1000, viewing=viewing).of(
        step_of(timelines(path)[0], "stimulus")
    )
    assert (layer.image.height, layer.x, layer.y) == (round(20 * centimetres), 0, 0)


@pytest.mark.parametrize(("gamma", "darkest", "lightest"), [(1, 64, 192), (2.2, 93, 154)])
def test_a_grating_is_a_sine_in_light(gamma, darkest, lightest):
    display = 'kind = "gabor"\nfeatures = { a = "frequency", b = "orientation" }\n'
    path = small(
        CREATURE,
        display + "values = { contrast = 0.5, frequency = [30, 31], orientation = [0, 1] }",
        then=f"{MONITOR}gamma = {gamma}",
    )
    levels = np.asarray(picture_of(scenes_of(path, unit=1500), timelines(path)[0]), int)[..., 0]
    assert (levels.min(), levels.max()) == pytest.approx((darkest, lightest), abs=1)
    assert np.mean((levels / 128) ** gamma) == pytest.approx(1, abs=0.002)
    assert levels[0, 0] == 128


def test_a_mask_covers_the_stimulus_with_fresh_noise():
    path = small(then="timing.mask = 0.3")
    scenes = scenes_of(path)
    [one], [other] = (scenes.of(step_of(it, "mask")) for it in timelines(path))
    assert (one.image.size, one.y) == ((200, 200), 0.15) and one.image != other.image


def pixels(kind, **changes):
    """With the features fixed at these values."""
    display = DISPLAYS[kind](values=changes, background="#808080")
    view = View(CategoryStructure(), Assignment(1, "", {}, {}, {}), Picture(Stimulus("", {}, {})))
    drawing = display.drawing(view)
    return np.asarray(drawing.image(1, Lettering(200, "#808080", 1, False, None, ""))).astype(int)


@pytest.mark.parametrize(
    ("kind", "name"),
    [(kind, name) for kind, it in DISPLAYS.items() if not it.is_heard for name in it.offers],
)
def test_every_level_of_a_feature_looks_different(kind, name):
    features = DISPLAYS[kind].offers
    values = features[name].names if isinstance(features[name], Levels) else features[name].usual
    # Among all the other features, one of which might hide it.
    crowd = {key: it.names[1] for key, it in features.items()} if kind == "creature" else {}
    pictures = [pixels(kind, **crowd | {name: value}) for value in values]
    for one, other in itertools.combinations(pictures, 2):
        assert (np.abs(one - other).max(axis=2) > 40).sum() > 80


@pytest.mark.parametrize(("frequency", "orientation"), [(6, 0), (12, 90), (20, 36.87)])
def test_a_gabor_has_its_frequency_and_orientation_and_the_backgrounds_mean(frequency, orientation):
    patch = pixels("gabor", frequency=frequency, orientation=orientation)[..., 0] - 128
    power = np.abs(np.fft.fft2(patch))[:100, :100]
    down, across = np.unravel_index(power.argmax(), power.shape)
    assert np.hypot(down, across) == pytest.approx(frequency)
    assert np.degrees(np.arctan2(down, across)) == pytest.approx(orientation, abs=0.01)
    assert abs(patch.mean()) < 0.01
    assert not patch[0].any()


def test_counterbalancing_moves_features_and_named_values_keep_their_meaning(in_tmp):
    looks = [look_of(design(), {"a": True, "b": False}, slot) for slot in (1, 2)]
    assert [(it["colour"], it["legs"]) for it in looks] == [("orange", "feet"), ("blue", "wheels")]
    values = {"size": 5, "colour": "red", "striped": True}
    look = look_of(ROOT / "experiments" / "transfer.toml", values)
    assert (look["colour"], look["pattern"], look["size"]) == (
        "red",
        "stripes",
        pytest.approx(0.725),
    )


def test_sixteen_bit_greys_are_scaled_in_either_byte_order(tmp_path):
    for order in "<>":
        Image.fromarray(np.full((4, 4), 257 * 100, f"{order}u2")).save(tmp_path / "deep.tif")
        assert scaled_photo(tmp_path / "deep.tif", (8, 8), "blue").getpixel((3, 3)) == (100,) * 3


def test_a_thin_line_keeps_one_pixel(tmp_path):
    for size, shown in {(1, 900): (1, 50), (900, 1): (100, 1)}.items():
        Image.new("RGB", size).save(tmp_path / "line.png")
        assert scaled_photo(tmp_path / "line.png", (100, 50), "white").size == shown


def test_images_keep_their_proportions_rotation_transparency_and_greys(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "camera.jpg", exif=turned)
    Image.new("RGBA", (4, 4), (255, 0, 0, 0)).save(tmp_path / "clear.png")
    Image.fromarray(np.full((4, 4), 257 * 100, dtype=np.uint16)).save(tmp_path / "deep.png")
    assert scaled_photo(tmp_path / "camera.jpg", (100, 100), "white").size == (50, 100)
    assert scaled_photo(tmp_path / "clear.png", (8, 8), "blue").getpixel((3, 3)) == (0, 0, 255)
    Image.fromarray(np.full((4, 4), 100 / 255, dtype=np.float32)).save(tmp_path / "float.tif")
    assert scaled_photo(tmp_path / "float.tif", (8, 8), "blue").getpixel((3, 3)) == (100, 100, 100)
    assert scaled_photo(tmp_path / "deep.png", (8, 8), "blue").getpixel((3, 3)) == (100, 100, 100)


DOTS = """\
dots.seed = SEED
questions.group.options = ["A", "B"]
stimuli.prototype.distortion = 0
stimuli.old = { distortion = LEVEL, per_category = 40 }
stimuli.new = { distortion = LEVEL, per_category = 40 }
phases = [{ name = "training", stimuli = ["prototype", "old", "new"] }]
"""


def patterns(folder, level, seed=0, slot=1):
    path = write(folder / "d.toml", DOTS.replace("LEVEL", str(level)).replace("SEED", str(seed)))
    rows = sequence(path, slot=slot).set_index("stimulus").filter(like="attr_")
    return {name: row.to_numpy(dtype=int).reshape(9, 2) for name, row in rows.iterrows()}


@pytest.mark.parametrize("level", LEVELS)
def test_a_level_is_about_the_entropy_of_a_dots_move(level):
    chances = np.array([chance for chance in moves_at(level).values() if chance])
    assert chances.sum() == pytest.approx(1)
    assert -(chances @ np.log2(chances)) == pytest.approx(level, abs=0.45)


@pytest.mark.parametrize("level", [1, 5, 7.7])
def test_dots_move_into_each_ring_as_often_as_the_level_says(tmp_path, level):
    by_name = patterns(tmp_path, level)
    moved = [
        dots - by_name[f"{name[0]} prototype"]
        for name, dots in by_name.items()
        if "pro" not in name
    ]
    shares = np.histogram(np.abs(moved).max(axis=-1), [0, 1, 2, 3, 6, 11])[0] / (160 * 9)
    assert shares == pytest.approx(LEVELS[level], abs=0.04)
    assert all(len(np.unique(dots, axis=0)) == 9 for dots in by_name.values())


def test_patterns_depend_on_the_designs_seed_alone_and_each_set_has_its_own(tmp_path):
    first, same, other = (
        {name: dots.tobytes() for name, dots in patterns(tmp_path, 7.7, *asked).items()}
        for asked in [(0, 1), (0, 2), (1, 1)]
    )
    assert first == same and len({*first.values(), *other.values()}) == 2 * 162


def test_a_template_is_filled_in_by_the_counterbalanced_features():
    template = (
        'kind = "text"\ntemplate = "{fever}, {skin}"\nfeatures = { a = "fever", b = "skin" }\n'
        'values = { fever = ["cold", "hot"], skin = ["pale", "red"] }\ncounterbalance = true\n'
    )
    path = design(f"{CREATURE}\ncounterbalance = true\n", template)
    stimulus = load_design(path).conditions[""].stimulus_set("all")[2]
    for slot, words in [(1, "hot, pale"), (2, "cold, red")]:
        scenes = scenes_of(path, slot)
        literal = type(stimulus)("", {}, {}, text=words)
        assert scenes.picture(Picture(stimulus), 0.5) == scenes.picture(Picture(literal), 0.5)


@pytest.mark.parametrize("words", [("甲乙", "丙丁"), ("한국", "언어"), ("Да", "Иди"), ("כן", "לא")])
def test_other_scripts_are_drawn_as_letters_and_not_as_empty_boxes(words):
    scenes = scenes_of(design('"First?"', f'"{words[0]}"', '"Second?"', f'"{words[1]}"'))
    first, second = (np.asarray(scenes.of(notice(it))[0].image) for it in words)
    assert not np.array_equal(first, second)


def test_text_without_spaces_wraps():
    text = "请仔细阅读。" * 20
    page = scenes_of(design("blocks = 2", f'instructions = "{text}"')).of(notice(text))[0].image
    assert page.width <= 1.15 * 400
    assert page.height > 4 * 0.04 * 400


FONTS = Path(get_data_path(), "fonts", "ttf")
SANS, LAST_RESORT = FONTS / "DejaVuSans.ttf", FONTS / "LastResortHE-Regular.ttf"
LETTERING = Lettering(1000, "white", 1, False, SANS, "black")
# "Press", "or on" in Hebrew and in Arabic.
PRESS = {"Hebrew": ("לחצו", "או על"), "Arabic": ("اضغط", "أو على")}
HELLO = "שלום"
needs_fribidi = pytest.mark.skipif(not features.check("raqm"), reason="needs FriBiDi")


def ink(image):
    return np.asarray(image.convert("L")) < 128


@needs_fribidi
@pytest.mark.parametrize("script", PRESS)
@pytest.mark.parametrize("is_typed", [False, True])
def test_the_first_key_is_read_first_wherever_the_line_breaks(script, is_typed):
    press, or_on = PRESS[script]

    def drawn(n_words, first, second):
        text = f"{press} {f'{press[0]} ' * n_words}F{first} {or_on} J{second}"
        return ink(LETTERING.text_box(text, 4) if is_typed else LETTERING.text(text, 0.04, (1, 1)))

    # Digits are of one width, so changing one shows where its key is.
    for n_words in range(12, 48):
        plain = drawn(n_words, 1, 1)
        (y_f, x_f), (y_j, x_j) = (
            np.argwhere(plain != drawn(n_words, *digits)).mean(axis=0)
            for digits in [(2, 1), (1, 2)]
        )
        assert y_j > y_f + 20 or x_j < x_f, n_words


@pytest.mark.parametrize(
    ("paragraph", "direction"),
    [
        ("Press F or J.", None),
        ("", None),
        (f"{HELLO} Left Shift", "rtl"),
        (f"F = {HELLO}, J = {HELLO}", "rtl"),
        (f"1. Enter: {HELLO}", "rtl"),
        (f"PsychoPy {HELLO} {HELLO} {HELLO}", "rtl"),
        (f"Category: {HELLO} {HELLO}", "ltr"),
        (f"Press F for {HELLO}", "ltr"),
        (f"\u200e{HELLO} means peace", "ltr"),
        ("\u200fLeft Shift", "rtl"),
    ],
)
def test_a_paragraphs_direction(paragraph, direction):
    assert direction_of(paragraph) == direction


@needs_fribidi
def test_right_to_left_typing_starts_at_the_right_and_keeps_its_end_in_view():
    def inside(typed):
        return ink(LETTERING.text_box(typed, 1))[10:-10, 10:-10]

    half = inside("").shape[1] // 2
    assert inside(HELLO)[:, half:].any() and not inside(HELLO)[:, :half].any()
    assert (inside(HELLO * 9 + "ב") != inside(HELLO * 9 + "ג"))[:, :half].any()


@given(st.text("AVfi.,(1é?Жλ", min_size=1, max_size=20))
def test_left_to_right_text_is_what_pillow_draws_unaided(word):
    font = ImageFont.truetype(SANS, 40)
    expected = Image.new("RGB", (math.ceil(font.getlength(word) + 40 / 3), 54), "white")
    ImageDraw.Draw(expected).text((expected.width / 2, 27), word, "black", font, anchor="mm")
    assert LETTERING.text(word, 0.04, (2, 1)) == expected


@pytest.mark.parametrize(
    ("system", "advice"),
    [("win32", "fribidi-0.dll"), ("darwin", "brew install"), ("linux", "apt-get install")],
)
def test_without_fribidi_the_advice_suits_the_system(system, advice, monkeypatch):
    monkeypatch.setattr(ImageFont.core, "HAVE_RAQM", False)
    monkeypatch.setattr(sys, "platform", system)
    message = refusal(choose_font, "", Path(), HELLO)
    assert advice in message and ("apt-get" in message) == (system == "linux")


def test_without_fribidi_typing_hebrew_stops_nothing(monkeypatch, tmp_path):
    monkeypatch.setattr(ImageFont.core, "HAVE_RAQM", False)
    (path := tmp_path / "not-yet-loaded.ttf").symlink_to(SANS)
    lettering = Lettering(500, "white", 1, False, path, "black")
    assert ink(lettering.text_box(HELLO, 1)).sum() > ink(lettering.text_box("", 1)).sum()


def test_a_font_is_found_among_more_than_can_be_open_at_once(monkeypatch, tmp_path):
    paths = [tmp_path / f"{number}.ttf" for number in range(300)]
    for path in paths:
        path.symlink_to(FONTS / "cmr10.ttf")
    installed = [*map(str, paths), str(FONTS / "STIXGeneral.ttf")]
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: installed)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    n_open = len(list(Path("/dev/fd").iterdir()))
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(256, n_open + 20), limits[1]))
    try:
        chosen = [choose_font(name, tmp_path, "\u2ac5") for name in ("STIXGeneral", "")]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert chosen == [FONTS / "STIXGeneral.ttf"] * 2


@pytest.mark.skipif(not LAST_RESORT.exists(), reason="comes with matplotlib 3.11")
def test_a_font_that_claims_every_character_is_never_used(monkeypatch):
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(LAST_RESORT)])
    assert "No one installed font also has '猫'" in refusal(choose_font, "", Path(), "a 猫")
    assert "lacks" in refusal(choose_font, str(LAST_RESORT), LAST_RESORT, "a 猫")


RINGS = """
from catmodel._experiment.designs.display import Display, Levels, Scale
from catmodel._experiment.designs.drawings import oval

class Rings(Display):
    kind: str = "rings"
    offers = {"radius": Scale((0.3, 0.9), (0.1, 1), 0.5), "fill": Levels(("red", "blue"), "red")}

    @staticmethod
    def paint(canvas, look):
        canvas.shape(oval(0, 0, look["radius"]), look["fill"])
"""


def test_a_new_kind_of_display_is_one_file(in_tmp, monkeypatch):
    write("rings.py", RINGS)
    monkeypatch.setattr(displays, "__path__", [str(in_tmp)])
    monkeypatch.setitem(DISPLAYS, "rings", displays.kinds_in_this_folder()["rings"])
    rings = 'kind = "rings"\nfeatures = { a = "radius", b = "fill" }'
    assert "feature of a ring" in refusal(catmodel.preview, small(CREATURE, 'kind = "rings"'))
    path = small(CREATURE, rings, then='order = "fixed"')
    assert "a is shown as radius" in catmodel.preview(path).path.read_text("utf-8")
    pictures = [picture_of(scenes_of(path), it) for it in timelines(path)]
    assert [it.getpixel((100, 100)) for it in pictures] == [(0, 0, 255), (255, 0, 0)]
    spec = (loaded := load_design(path)).conditions[""]
    sent = Media({}).drawing(spec, assign(loaded, 1), timelines(path)[0].picture())
    assert (sent["kind"], sent["strokes"][0]["fill"]) == ("paths", "#0000ff")


def test_loading_a_design_imports_nothing_to_draw_with():
    script = (
        f"import sys; from {load_design.__module__} import load_design; load_design('gabor'); "
        "load_design('interleaving'); sys.exit(bool({'PIL', 'matplotlib'} & {*sys.modules}))"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0
