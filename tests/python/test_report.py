"""The page of --html, in headless Chromium, with real clicks; and the trace of --trace."""

import json
import re
from itertools import pairwise

import pytest
from browser import CHROMIUM, CTRL, SHIFT, Browser
from graphs import Builder
from support import MODELS, ROOT, hexfit, hexfit_json, saved

QUICK = ["--effort", "quick"]
UNET = [ROOT / "examples" / "unet_512.onnx", "--target", "sm8650", *QUICK]
PICTURES = ["by-layer", "by-type", "map", "working-set", "timeline", "roofline"]
CHOSEN, SPILL, FILL = (0xE6, 0x00, 0x7E), (0xD9, 0x3A, 0x26), (0xF6, 0xB2, 0x1B)
NAME, TYPE, TIME = 2, 3, 4  # Columns of the table.


@pytest.fixture(scope="module")
def chromium():
    if not CHROMIUM:
        pytest.skip("needs Chromium: apt-get install chromium")
    with Browser() as browser:
        browser.resize(1280, 900)
        yield browser


@pytest.fixture
def visit(chromium):
    """Opens a page. The test then fails if that logged anything, or asked for anything but itself."""
    addresses = []

    def opened(path):
        addresses.append(path.resolve().as_uri())
        chromium.open(path)
        return chromium

    yield opened
    if addresses:
        chromium.settle()
        assert chromium.problems == []
        assert [url for url in chromium.requests if url != "data:,"] == addresses


@pytest.fixture(scope="module")
def unet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unet")
    return folder, hexfit_json("plan", *UNET, "--html", folder / "page.html", "--trace", folder / "trace.json")


@pytest.fixture
def answer(unet):
    return unet[1]


@pytest.fixture
def page(visit, unet):
    return visit(unet[0] / "page.html")


def column(page, number, side=1):
    return page.texts(f"#layers > :nth-child({side}) td:nth-child({number})")


def places(page, picture, colour):
    """For each canvas of a picture, where it has this colour, as shares of its width and height."""
    return page.on_each(
        f"#{picture} canvas",
        f"""(canvas) => {{
          const {{ width, height }} = canvas;
          const copy = new OffscreenCanvas(width, height).getContext("2d");  // Reading the page's own logs a warning.
          copy.drawImage(canvas, 0, 0);
          const {{ data }} = copy.getImageData(0, 0, width, height);
          const found = [];
          for (let i = 0; i < width * height; ++i) {{
            if (data[4 * i] === {colour[0]} && data[4 * i + 1] === {colour[1]} && data[4 * i + 2] === {colour[2]})
              found.push([(i % width + 0.5) / width, (Math.floor(i / width) + 0.5) / height]);
          }}
          return found;
        }}""",
    )


def marked(page):
    return [picture for picture in PICTURES if all(places(page, picture, CHOSEN))]


def image(page, picture):
    return page.on_each(f"#{picture} canvas", "(canvas) => canvas.toDataURL()")


def window(page):
    return [float(number) for number in re.findall(r"[\d.]+", page.texts("#window")[0])]


def tooltip(page):
    return page.texts("#tooltip:not([hidden]) p")


def assert_lists(page, time, side=1):
    shown = dict(zip(column(page, NAME, side), map(float, column(page, TIME, side)), strict=True))
    assert shown == pytest.approx({layer["layer"]: layer["ms"] for layer in time["layers"]}, abs=6e-4)


def test_the_browser_notices_an_error_and_a_request(chromium, tmp_path):
    (tmp_path / "page.html").write_text("<img src='absent.png'><script>undefinedFunction()</script>")
    chromium.open(tmp_path / "page.html")
    assert (tmp_path / "absent.png").resolve().as_uri() in chromium.requests
    assert "undefinedFunction" in " ".join(chromium.problems)


def test_it_leads_with_the_forecast_and_shows_our_own_plan_on_request(page, answer):
    forecast = answer["forecast"]
    verdict = ["All on the NPU", f"About {forecast['latency_ms']['expected']:.0f}\xa0ms", "It spills", "Matrix unit"]
    assert page.texts(".card strong") == verdict
    assert "not measured" in page.texts("header")[0]
    assert "imitation" in page.texts("#whose")[0]
    assert_lists(page, forecast["time"])
    assert window(page) == pytest.approx([0, forecast["latency_ms"]["expected"]], abs=0.06)

    page.click("#show-own")
    assert "No device runs it" in page.texts("#whose")[0]
    assert_lists(page, answer["time"])
    assert page.texts(".card strong") == verdict


def test_the_page_unpacks_the_plan_that_the_json_describes(page, answer):
    page.click("#show-own")
    plan = "view.plans[0]"
    assert page.evaluate(f"{plan}.steps.kernel.length") == answer["tasks"]
    assert page.evaluate(f"greatest({plan}.steps.held, Number)") == answer["peak_vtcm_bytes"]
    assert page.evaluate(f"{plan}.duration") == pytest.approx(answer["latency_ms"]["expected"])
    traffic = answer["traffic"]
    assert page.evaluate(f"sum({plan}.layers, (one) => one.spilled)") == traffic["spill"] + traffic["fill"]
    assert page.evaluate(f"sum({plan}.layers, (one) => one.moved)") == traffic["read_total"] + traffic["write_total"]
    first = page.evaluate(f"{plan}.layers.find((one) => one.op === 'Conv')")
    assert first["macs"] == 512 * 512 * 64 * 3 * 3 * 3
    assert page.evaluate(f"rooflineDots({plan}).every((dot) => dot.speed <= roofOf({plan}).peaks[0].speed)")


def test_the_table_sorts_both_ways_and_filters(page, answer):
    layers = answer["forecast"]["time"]["layers"]
    times = [float(text) for text in column(page, TIME)]
    assert times == sorted(times, reverse=True)
    page.click(f"#layers th:nth-child({TIME}) button")
    assert [float(text) for text in column(page, TIME)] == sorted(times)
    page.click(f"#layers th:nth-child({TYPE}) button")
    assert column(page, TYPE) == sorted((layer["op"] for layer in layers), key=str.lower)
    page.click("#layers th:first-child button")
    assert column(page, NAME) == [layer["layer"] for layer in layers]

    page.type("#filter", "maxPOOL")
    assert column(page, NAME) == [layer["layer"] for layer in layers if layer["op"] == "MaxPool"] != []
    page.type("#filter", "no such layer")
    assert column(page, NAME) == []


def test_choosing_a_row_marks_it_in_every_picture_and_hovering_there_names_it(page):
    assert marked(page) == []
    name = column(page, NAME)[2]
    page.click("#layers tbody tr:nth-child(3)")
    assert marked(page) == PICTURES
    assert page.texts(f"[aria-selected=true] td:nth-child({NAME})") == page.texts("#chosen") == [name]

    page.click("#zoom-to-chosen")
    for picture in ("by-layer", "map", "timeline"):
        spots = places(page, picture, CHOSEN)[0]
        named = []
        for spot in spots[len(spots) // 2 :: len(spots) // 10]:  # A few, since neighbours share the pixels at an edge.
            page.hover(f"#{picture} canvas", *spot)
            named.append(name in " ".join(tooltip(page)))
        assert sum(named) > len(named) / 2, picture

    page.click("#clear-chosen")
    assert marked(page) == []


def test_a_click_in_a_picture_chooses_the_layer_that_hovering_names(page, answer):
    names = [layer["layer"] for layer in answer["forecast"]["time"]["layers"]]
    page.click("#layers tbody tr")
    roofline_dot = places(page, "roofline", CHOSEN)[0][0]
    page.click("#clear-chosen")
    for picture, spot in (("by-layer", (0.3, 0.5)), ("working-set", (0.9, 0.5)), ("roofline", roofline_dot)):
        page.hover(f"#{picture} canvas", *spot)
        name = tooltip(page)[0]
        assert name in names
        page.click(f"#{picture} canvas", *spot)
        assert page.texts(f"[aria-selected=true] td:nth-child({NAME})") == [name]
        page.click("#clear-chosen")


@pytest.mark.parametrize(("colour", "verb"), [(SPILL, "spill"), (FILL, "fill")])
def test_the_map_shows_spills_and_fills_and_names_their_tensors(page, colour, verb):
    spots = places(page, "map", colour)[0]
    for spot in (spots[0], spots[-1]):  # In the strip above the map, and at an address.
        page.hover("#map canvas", *spot)
        assert re.match(rf"{verb} of /\S+_output_0, [\d.]+\s[KM]iB", tooltip(page)[0])
    assert spots[-1][1] > 0.5


def test_the_map_zooms_and_pans_and_the_other_pictures_of_time_follow(page):
    whole = window(page)
    before = {picture: image(page, picture) for picture in PICTURES}
    page.drag("#map canvas", (0.4, 0.3), (0.6, 0.7))
    start, end = window(page)
    assert (start, end) == pytest.approx((0.33 * whole[1], 0.56 * whole[1]), rel=0.05)  # The axis is inset.
    assert page.evaluate("view.addresses.length / view.addresses.limit") == pytest.approx(0.5, abs=0.1)
    assert [picture for picture in PICTURES if image(page, picture) != before[picture]] == PICTURES[2:5]
    assert page.texts("#chosen") == [""]

    page.drag("#map canvas", (0.6, 0.5), (0.5, 0.5), SHIFT)
    later = window(page)
    assert later[0] > start
    assert later[1] - later[0] == pytest.approx(end - start, abs=0.03)
    page.mouse("Wheel", page.point("#map canvas"), deltaX=0, deltaY=-50, modifiers=CTRL)
    page.settle()
    assert later[0] < window(page)[0] < window(page)[1] < later[1]
    page.click("#zoom-reset")
    assert window(page) == whole
    assert image(page, "map") == before["map"]


def test_optimize_shows_before_beside_after(visit, tmp_path):
    options = ["--only", "fold-scales", "-o", tmp_path / "fast.onnx", "--html", tmp_path / "page.html", *QUICK]
    result = hexfit_json("optimize", MODELS / "encoder_attention.onnx", *options)
    page = visit(tmp_path / "page.html")
    assert "fold-scales" in page.texts("#outcome td")
    for picture in ("verdict", *PICTURES, "layers"):
        assert page.texts(f"#{picture} h3") == ["Before", "After"]
        left, right = page.on_each(f"#{picture} > div", "(side) => side.getBoundingClientRect().toJSON()")
        assert (left["top"], left["right"] < right["left"]) == (right["top"], True)
    assert_lists(page, result["before"]["forecast"]["time"], side=1)
    assert_lists(page, result["after"]["forecast"]["time"], side=2)

    in_both = next(i for i, name in enumerate(column(page, NAME)) if name in column(page, NAME, side=2))
    page.click(f"#layers tbody tr:nth-child({in_both + 1})")
    assert marked(page) == PICTURES
    assert len(page.texts("[aria-selected=true]")) == 2


def test_hostile_names_stay_text(visit, tmp_path):
    names = ["</script><script>hacked=1</script>", "<img src=x onerror='hacked=1'>", "<!--<script>", "{{script}}&amp;"]
    b = Builder()
    x = b.input("<i>x</i>", [1, 32, 32, 32])
    for name in [*names, "__proto__", "\x1b[31m\u2028é"]:
        x = b.op("Conv", x, b.random(32, 32, 3, 3), pads=[1, 1, 1, 1])
        b.nodes[-1].name = b.nodes[-1].output[0] = x = name
    x = b.op("Mul", x, b.random(1) * 0 + 1e30)  # Its name goes into a warning.
    b.nodes[-1].name = "<b onclick='hacked=1'>"
    model = saved(b.model(x), tmp_path).rename(tmp_path / "<img src=y onerror=hacked=1>.onnx")
    hexfit("plan", model, "--html", tmp_path / "page.html", *QUICK)

    page = visit(tmp_path / "page.html")
    assert page.texts("h1") == [model.name]
    assert {*names, "__proto__", "\\x1b[31m\u2028é"} <= set(column(page, NAME))
    assert "<b onclick='hacked=1'>" in page.texts(".remark")[0]
    for name in names:
        page.click(f"#layers tbody tr:nth-child({column(page, NAME).index(name) + 1})")
        assert page.texts("#chosen") == [name]
        page.hover("#by-layer canvas", *places(page, "by-layer", CHOSEN)[0][-2])
        assert tooltip(page)[0] == name
    assert page.evaluate("typeof hacked") == "undefined"
    assert (page.texts("img, b"), len(page.texts("script"))) == ([], 2)


def test_a_long_table_comes_in_parts_and_still_shows_the_chosen_layer(visit, tmp_path):
    b = Builder()
    x, weight = b.input("x", [8, 32]), b.constant(b.random(32, 32))
    for _ in range(250):
        x = b.op("MatMul", x, weight)
    hexfit("plan", saved(b.model(x), tmp_path), "--html", tmp_path / "page.html", *QUICK)
    page = visit(tmp_path / "page.html")
    page.click("#layers th:first-child button")
    assert len(column(page, NAME)) == 200
    page.click("#by-layer canvas", 0.95, 0.5)
    assert column(page, NAME)[200:] == page.texts("#chosen")
    page.click("#layers .hint button")
    assert len(column(page, NAME)) >= 250


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("decoder_rope_gqa.onnx", ["--judge", "plan", "--context", "64"]),
        ("qdq_cnn.onnx", ["--no-forecast", "--target", "qcs6490"]),
        ("unet.onnx", ["--no-forecast", "--cores", "2", "--target", "sa8775p"]),
    ],
)
def test_it_opens_on_our_own_plan_if_that_is_judged_or_alone(visit, tmp_path, model, options):
    answer = hexfit_json("plan", MODELS / model, "--html", tmp_path / "page.html", *options, *QUICK)
    page = visit(tmp_path / "page.html")
    assert page.texts("[aria-pressed=true]") == ["hexfit's own plan"]
    assert_lists(page, answer["time"])
    page.click("#layers tbody tr")
    assert marked(page) == PICTURES


def test_a_model_of_which_nothing_can_be_sized_has_a_verdict_and_no_pictures(visit, tmp_path):
    b = Builder()
    model = b.model(b.op("Relu", b.input("x", [4])))
    model.graph.node[0].op_type, model.graph.node[0].domain = "Mystery", "com.example"
    model.graph.output[0].ClearField("type")
    model.opset_import.add(domain="com.example", version=1)
    hexfit("plan", saved(model, tmp_path), "--html", tmp_path / "page.html", code=3)
    page = visit(tmp_path / "page.html")
    assert len(page.texts(".card")) == 1
    assert "Mystery" in page.texts("#verdict")[0]
    assert page.texts("canvas") == []


def test_a_sweep_has_its_table_and_charts(visit, tmp_path):
    text = hexfit("sweep", MODELS / "mlp.onnx", "--html", tmp_path / "page.html", *QUICK).stdout
    page = visit(tmp_path / "page.html")
    assert page.texts("pre")[0].strip() in text
    assert page.texts("svg path")


@pytest.fixture
def events(unet):
    """Those of hexfit's own plan, by the name of their track."""
    mine = [event for event in json.loads((unet[0] / "trace.json").read_text())["traceEvents"] if event["pid"] == 2]
    tracks = {event["args"]["name"]: event["tid"] for event in mine if event["name"] == "thread_name"}
    slices = {name: [one for one in mine if one["ph"] == "X" and one["tid"] == tid] for name, tid in tracks.items()}
    return slices | {"counter": [event for event in mine if event["ph"] == "C"]}


def test_the_traces_layers_cover_every_task_without_a_gap(events, answer):
    layers = events["layers"]
    assert {one["name"] for one in layers} == {layer["layer"] for layer in answer["time"]["layers"]}
    assert sum(one["args"]["tasks"] for one in layers) == answer["tasks"]
    assert [one["ts"] + one["dur"] for one in layers[:-1]] == pytest.approx([one["ts"] for one in layers[1:]], abs=1e-6)
    first = next(one["args"] for one in layers if one["name"].endswith("/Conv"))
    assert (first["shape"], first["dtype"], first["bytes"]) == ("1x64x512x512", "float16", 64 * 512 * 512 * 2)


def test_the_traces_slices_have_bytes_and_shapes_that_add_up(events, answer):
    traffic = answer["traffic"]
    assert sum(one["args"]["bytes"] for one in events["ddr"]) == traffic["read_total"] + traffic["write_total"]
    assert sum(one["args"]["bytes"] for one in events["ddr"] if one["name"].startswith("spill ")) == traffic["spill"]
    for args in (one["args"] for one in events["matrix"]):
        n, c, h, w = map(int, args["shape"].split("x"))
        assert args["bytes"] == n * c * h * w * {"float16": 2, "float32": 4}[args["dtype"]]


def test_the_traces_counter_peaks_where_the_plan_does(events, answer):
    counter = events["counter"]
    assert {one["name"] for one in counter} == {"VTCM in use"}
    assert all(first["ts"] <= second["ts"] for first, second in pairwise(counter))
    assert max(one["args"]["bytes"] for one in counter) == answer["peak_vtcm_bytes"]
    assert counter[-1]["args"]["bytes"] == 0
