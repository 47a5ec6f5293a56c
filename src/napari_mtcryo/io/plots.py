"""Plots as SVG, with text that a drawing program can still edit."""

from io import BytesIO
from itertools import repeat

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from napari_mtcryo.core.findings import SERIES_COLOURS, Plot

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "mtcryo",
    "text.parse_math": False,
    "font.sans-serif": ["Arial", "Helvetica", "DejaVu Sans"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
}


def plot_svg(plot: Plot) -> bytes:
    """Draw a plot 120 mm wide. Its legend lies above the axes, where it covers nothing."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(4.72, 3.3))
        axes = figure.add_axes((0.14, 0.14, 0.82, 0.66), xlabel=plot.x_label, ylabel=plot.y_label)
        for (name, values), colour in zip(plot.series.items(), SERIES_COLOURS):
            if plot.is_histogram:
                axes.stairs(values, plot.x, fill=True, color=colour, alpha=0.15)
                axes.stairs(values, plot.x, color=colour, linewidth=1.4, label=name)
            else:
                axes.plot(plot.x, values, color=colour, linewidth=1.6, label=name)
        close = len(plot.marks) == 2 and np.ptp(list(plot.marks.values())) < 0.3 * np.ptp(plot.x)
        for (name, x), side in zip(plot.marks.items(), ("right", "left") if close else repeat("center")):
            axes.axvline(x, color="0.45", linewidth=0.8, linestyle="--")
            axes.text(x, 1.01, f" {name} ", transform=axes.get_xaxis_transform(), ha=side, color="0.35", size=8)
        axes.set_ylim(0, None if any(np.nan_to_num(values).any() for values in plot.series.values()) else 1)
        axes.margins(x=0.02)
        axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 1.5, 3, 10] if "(°)" in plot.x_label else [1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=plot.y_label.endswith("(count)")))
        figure.text(0.02, 0.98, plot.title, va="top", weight="bold", size=10)
        if len(plot.series) > 1 or plot.y_label.split()[0] not in plot.series:
            figure.legend(
                loc="upper left", bbox_to_anchor=(0.02, 0.93), ncols=4, frameon=False, handlelength=1.2, columnspacing=1
            )
        buffer = BytesIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Title": plot.title})
    return buffer.getvalue()
