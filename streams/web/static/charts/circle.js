// A graph of users in a circular layout, ordered by group. Node positions do not depend on edges.

import { truncateText } from "../format.js";
import { escapeMarkup } from "./chart.js";

const LABEL_MARGIN_PX = 84;

/**
 * Build the figure. `nodes` are `{ user, label, groupIndex }`, sorted by group, and `edges` are
 * `[user, user, weight]`, with weights from 0 to 1.
 */
export function buildCircleFigure({ nodes, edges }, theme) {
  const points = nodes.map((node, index) => {
    const angle = Math.PI / 2 - (2 * Math.PI * (index + 0.5)) / nodes.length;
    return { ...node, angle, x: Math.cos(angle), y: Math.sin(angle) };
  });
  const pointsByUser = new Map(points.map((point) => [point.user, point]));
  const chords = edges
    .filter(([source, target]) => pointsByUser.has(source) && pointsByUser.has(target))
    .map(([source, target, weight]) => buildChord(pointsByUser.get(source), pointsByUser.get(target), weight, theme));
  const trace = {
    type: "scatter",
    mode: "markers",
    x: points.map((point) => point.x),
    y: points.map((point) => point.y),
    customdata: points.map((point) => point.user),
    hovertext: points.map((point) => escapeMarkup(point.label)),
    hoverinfo: "text",
    cliponaxis: false,
    marker: {
      size: 11,
      color: points.map((point) => theme.getColor(point.groupIndex)),
      line: { color: theme.card, width: 1.5 },
    },
  };
  const axis = { visible: false, range: [-1, 1], constrain: "domain" };
  return {
    traces: [trace],
    layout: {
      shapes: chords,
      annotations: points.map((point) => buildLabel(point, theme)),
      margin: { l: LABEL_MARGIN_PX, r: LABEL_MARGIN_PX, t: LABEL_MARGIN_PX, b: LABEL_MARGIN_PX },
      xaxis: axis,
      yaxis: { ...axis, scaleanchor: "x" },
    },
  };
}

/** Build a curve from `source` to `target`. It bends inwards, so that short edges stay visible. */
function buildChord(source, target, weight, theme) {
  const controlPoint = [0.25 * (source.x + target.x), 0.25 * (source.y + target.y)];
  const points = [[source.x, source.y], controlPoint, [target.x, target.y]].map((point) =>
    point.map((value) => value.toFixed(4)).join(),
  );
  const isWithinGroup = source.groupIndex === target.groupIndex;
  const line = { color: isWithinGroup ? theme.getColor(source.groupIndex) : theme.muted, width: 1 + 2.5 * weight };
  return {
    type: "path",
    path: `M${points[0]} Q${points[1]} ${points[2]}`,
    layer: "below",
    opacity: isWithinGroup ? 0.6 : 0.3,
    line,
  };
}

/** Build a radial annotation for `label`, flipped where `x` is negative so that it is upright. */
function buildLabel({ label, x, y, angle }, theme) {
  const text = truncateText(label, 12);
  const offsetPx = 10 + 3.1 * [...text].length;
  return {
    text: escapeMarkup(text),
    x,
    y,
    xshift: offsetPx * x,
    yshift: offsetPx * y,
    xanchor: "center",
    yanchor: "middle",
    textangle: (-angle * 180) / Math.PI - (x < 0 ? 180 : 0),
    showarrow: false,
    font: { size: 11, color: theme.text },
  };
}
