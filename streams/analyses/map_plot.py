"""Plots a topic map with matplotlib."""

import warnings
from collections import Counter
from pathlib import Path

import matplotlib
import numpy as np
import textalloc
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import TABLEAU_COLORS
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from models.threads.grouping import truncate_text
from streams.analyses.maps import TopicMap

_FIGURE_SIZE_INCHES = 16, 11
_DOTS_PER_INCH = 110
_MAX_LABEL_CHARS = 34
_MAX_MARKER_AREA_PT2 = 700
_PALETTE = [name for name in TABLEAU_COLORS if name != "tab:gray"]
_FALLBACK_COLOR = "silver"


def draw_map(topic_map: TopicMap, title: str, path: Path) -> None:
    """Save a scatter plot of `topic_map` to `path`, whose suffix selects the file format.

    A marker's area shows its post count, and its color the dominant topic.
    """
    # Labels are user input, so dollar signs must not start mathtext.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        _build_figure(topic_map, title).savefig(path, dpi=_DOTS_PER_INCH)


def _build_figure(topic_map: TopicMap, title: str) -> Figure:
    figure = Figure(figsize=_FIGURE_SIZE_INCHES)
    FigureCanvasAgg(figure)
    axes = figure.add_axes((0.01, 0.08, 0.98, 0.88))
    axes.set_title(_strip_unprintable(title))
    axes.set_axis_off()
    axes.margins(0.1, 0.05)

    points = topic_map.points
    top_topics = Counter(point.topic for point in points).most_common(len(_PALETTE))
    topic_colors = {topic: color for (topic, _), color in zip(top_topics, _PALETTE, strict=False)}
    x, y, post_counts = np.array([(point.x, point.y, point.posts) for point in points]).T
    point_colors = [topic_colors.get(point.topic, _FALLBACK_COLOR) for point in points]
    axes.scatter(
        x,
        y,
        15 + _MAX_MARKER_AREA_PT2 * post_counts / post_counts.max(),
        point_colors,
        alpha=0.7,
        linewidths=0,
    )
    axes.autoscale_view()
    labels = [_strip_unprintable(truncate_text(point.label, _MAX_LABEL_CHARS)) for point in points]
    textalloc.allocate(
        axes,
        x,
        y,
        labels,
        x_scatter=x,
        y_scatter=y,
        textsize=8 if topic_map.kind == "threads" else 10,
        min_distance=0.006,
        max_distance=0.15,
        margin=0.002,
        nbr_candidates=600,
        linecolor="gray",
        linewidth=0.4,
    )
    legend_handles = [
        Line2D([], [], color=color, marker="o", ls="", label=" ".join(topic_map.topics[topic]))
        for topic, color in topic_colors.items()
    ]
    figure.legend(handles=legend_handles, loc="lower center", ncols=5, frameon=False)
    return figure


def _strip_unprintable(text: str) -> str:
    return "".join(filter(str.isprintable, text))
