"""A figure's files, held against Matplotlib's own drawing and against their formats."""

import io
import re
import zlib

import numpy as np
import pytest
from fontTools.ttLib import TTFont
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image, ImageFilter

from etesian.data.labelled import off_sites
from etesian.report.maps import panels as panels_module
from etesian.report.maps.panels import Panels
from etesian.report.output.canvas import draw
from etesian.report.output.images import png, small_webp
from etesian.report.output.pdf_page import UNITS
from etesian.report.preloading import preload
from etesian.report.style import Scale
from support.helpers import grid


def chart(text="AV −5 °C", **cloud):
    figure = Figure((2, 1.5))
    ax = figure.add_axes((0.25, 0.25, 0.5, 0.5), xlim=(0, 1), ylim=(0, 1), xticks=[0], yticks=[1])
    ax.plot([0, 0.5, np.nan, 0.5, 1], [0, 0.5, np.nan, 1, 1], color="red")
    ax.scatter([0.2, 0.4, 0.6], [0.8, 0.8, 0.8], **cloud)
    ax.set_ylabel(text)
    return figure


def objects(pdf):
    """By their numbers, as the file's table finds them: each one's dictionary and its unpacked stream."""
    table = pdf[int(pdf.split()[-2]) :]
    found = {}
    for number, offset in enumerate(re.findall(rb"(\d{10}) 00000 n \n", table), 1):
        head, body = pdf[int(offset) :].split(b"\n", 1)
        assert head == b"%d 0 obj" % number
        entries, rest = body.split(b"\n", 1)
        length = re.search(rb"/Length (\d+)", entries)
        found[number] = entries, length and zlib.decompress(rest.removeprefix(b"stream\n")[: int(length[1])])
    return found


def stream_of(pdf, key):
    return objects(pdf)[int(re.search(rb"/%b (\d+) 0 R" % key, pdf)[1])][1]


def blurred(image):
    return np.asarray(image.convert("RGB").filter(ImageFilter.GaussianBlur(3)), int)


@pytest.mark.parametrize("dpi", [100, 300])
def test_the_pixels_are_matplotlibs(dpi):
    image, figure = draw(chart(), dpi).image, chart()
    figure.set_dpi(dpi)
    (canvas := FigureCanvasAgg(figure)).draw()
    assert np.abs(blurred(image) - blurred(Image.fromarray(np.asarray(canvas.buffer_rgba())))).max() < 50
    written = Image.open(io.BytesIO(png(image, dpi)))
    assert np.array_equal(written, image.convert("RGB")) and round(written.info["dpi"][0]) == dpi
    assert Image.open(io.BytesIO(small_webp(image, dpi))).width == 2 * min(dpi, 150)


def test_a_pdf_has_lines_in_their_places_and_a_repeated_shape_once():
    pdf = draw(chart(), 200).pdf
    content = stream_of(pdf, b"Contents").decode()
    x0, y0, x1, y1, x2, y2 = (points * UNITS for points in (36, 27, 72, 54, 108, 81))
    assert b"/MediaBox[0 0 144.000 108.000]" in pdf and pdf == draw(chart(), 200).pdf
    assert re.search(rf"1.000 0.000 0.000 RG .* {x0} {y0} m {x1} {y1} l {x1} {y2} m {x2} {y2} l S", content)
    assert len(re.findall(rf"{round(70.2 * UNITS)} cm/X0 Do", content)) == 3


def test_a_pdf_embeds_its_font_and_can_be_searched():
    pdf = draw(chart(), 200).pdf
    letters = dict(re.findall(r"<(\w{4})><(\w{4})>", stream_of(pdf, b"ToUnicode").decode()))
    spelled = max(re.findall(r"\[(<.*>)\]TJ", stream_of(pdf, b"Contents").decode()), key=len)
    codes = re.findall(r"\w{4}", "".join(re.findall(r"<(\w+)>", spelled)))
    assert "".join(chr(int(letters[code], 16)) for code in codes) == "AV −5 °C"
    assert re.match(r"<\w{4}>\d+<", spelled), "V moves towards A"
    font = TTFont(io.BytesIO(stream_of(pdf, b"FontFile2")))
    glyphs = np.frombuffer(stream_of(pdf, b"CIDToGIDMap"), ">u2")
    assert [font.getGlyphName(glyphs[int(code, 16)]) for code in codes[:4]] == ["A", "V", "space", "minus"]


@pytest.mark.parametrize("settings", [{"text": "Запад"}, {"rasterized": True}])
def test_other_scripts_and_clouds_of_points_are_left_to_matplotlib(settings):
    assert b"Matplotlib" in draw(chart(**settings), 72).pdf


def test_cells_look_alike_as_paths_and_as_an_image(monkeypatch):
    sites = off_sites(grid(np.zeros((1, 5, 7)), 1, np.arange(40.0, 50, 2), np.arange(0.0, 14, 2)).x).sites
    maps = np.random.default_rng(0).random((2, 35))
    maps[:, 8] = np.nan

    def drawn():
        return draw(Panels(sites, ["", ""], Scale.of(maps), "").shade(maps).figure, 100)

    paths = drawn()
    monkeypatch.setattr(panels_module, "_MOST_TILES", 0)
    image = drawn()
    assert b"/Image" in image.pdf and b"/Image" not in paths.pdf
    assert np.abs(blurred(paths.image) - blurred(image.image)).max() < 50


def test_the_fork_server_can_warm_up():
    """It would pass over a failure in silence."""
    preload()
