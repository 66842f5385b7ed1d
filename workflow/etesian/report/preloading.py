"""What every figure job would work out anew, done once in the process that they are forked from."""

import numpy as np

from etesian.config.figures import Figures
from etesian.data.sites import Sites
from etesian.report.look import looking
from etesian.report.maps.coastlines import RESOLUTIONS, shorelines
from etesian.report.maps.panels import Panels
from etesian.report.output.canvas import draw
from etesian.report.output.images import PIXELS_PER_INCH, small_webp
from etesian.report.style import Scale, charts


def preload() -> None:
    """Loads fonts, coasts, the projections' database and image formats, by drawing a chart and a map."""
    for resolution in RESOLUTIONS:
        shorelines(resolution)
    with looking(Figures()):
        chart, _ = charts(2, 1)
        places = np.array([0.0, 60])
        panels = Panels(Sites(places, places), [""], Scale.of(places), "", tallest=0.5)
        for figure in (chart, panels.figure):
            small_webp(draw(figure, PIXELS_PER_INCH).image, PIXELS_PER_INCH)
