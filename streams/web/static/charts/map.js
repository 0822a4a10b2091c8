// A scatter plot of tags or threads, where distance reflects topic dissimilarity.

import { formatCount, truncateText } from "../format.js";
import { escapeMarkup } from "./chart.js";

const MARKER_SYMBOLS = ["circle", "square", "diamond", "triangle-up", "cross", "star", "triangle-down"];
const CHARACTER_WIDTH_PX = 8;
const LABEL_ROW_COUNT = 13;

export function buildMapFigure({ kind, points, topics }, theme, width) {
  const topicIds = Object.keys(topics).map(Number);
  const maxPosts = Math.max(...points.map((point) => point.posts));
  // A thread's title is too long for a label, so threads are labelled with their topic's words.
  const getLabel = (point) =>
    truncateText(kind === "tags" ? point.label : topics[point.topic].slice(0, 2).join(", "), 22);
  const labels = selectLabels(points, getLabel, width);
  const trace = {
    type: "scatter",
    mode: "markers",
    x: points.map((point) => point.x),
    y: points.map((point) => point.y),
    hovertext: points.map(
      ({ label, posts, topic }) =>
        `${escapeMarkup(label)}<br>${formatCount(posts, "post")} · ${escapeMarkup(topics[topic].join(", "))}`,
    ),
    hoverinfo: "text",
    customdata: points.map((point) => ({ point })),
    cliponaxis: false,
    marker: {
      size: points.map((point) => 7 + 11 * Math.sqrt(point.posts / maxPosts)),
      color: points.map((point) => theme.getColor(topicIds.indexOf(point.topic))),
      symbol: points.map((point) => MARKER_SYMBOLS[topicIds.indexOf(point.topic) % MARKER_SYMBOLS.length]),
      line: { color: theme.card, width: 1 },
      opacity: 0.75,
    },
  };
  const style = {
    yshift: 14,
    showarrow: false,
    bgcolor: theme.card,
    opacity: 0.85,
    borderpad: 0,
    font: { size: 11, color: theme.text },
  };
  const annotations = [...labels].map(([{ x, y }, label]) => ({ ...style, x, y, text: escapeMarkup(label) }));
  const margin = { l: 4, r: 4, t: 4, b: 4 };
  return { traces: [trace], layout: { margin, annotations, xaxis: { visible: false }, yaxis: { visible: false } } };
}

/** Map `points` to labels, greedily by descending post count, skipping duplicates and overlaps. */
function selectLabels(points, getLabel, width) {
  const getExtent = (axis) =>
    Math.max(...points.map((point) => point[axis])) - Math.min(...points.map((point) => point[axis])) || 1;
  const [pixelsPerX, rowHeight] = [(0.9 * width - 80) / getExtent("x"), getExtent("y") / LABEL_ROW_COUNT];
  const labels = new Map();
  for (const point of points.toSorted((left, right) => right.posts - left.posts)) {
    const label = getLabel(point);
    const collidesWith = ([otherPoint, otherLabel]) =>
      otherLabel === label ||
      (Math.abs(otherPoint.y - point.y) < rowHeight &&
        Math.abs(otherPoint.x - point.x) * pixelsPerX < (CHARACTER_WIDTH_PX * (label.length + otherLabel.length)) / 2);
    if (![...labels].some(collidesWith)) labels.set(point, label);
  }
  return labels;
}
