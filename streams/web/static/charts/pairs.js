// A matrix of user pairs. A red cross marks a pair whose shortest gap is too short for a reply.

import { truncateText } from "../format.js";
import { escapeMarkup } from "./chart.js";

const LABEL_MARGIN_PX = 90;

export function buildPairsFigure({ users, red, blue, groups, supported }, theme, width) {
  const userIndexes = new Map(users.map((user, index) => [user, index]));
  const cellSizePx = (width - LABEL_MARGIN_PX) / users.length;
  const buildTrace = (pairs, symbol, color, label) => {
    const cells = pairs.flatMap(([first, second]) => [
      [first, second],
      [second, first],
    ]);
    return {
      type: "scatter",
      mode: "markers",
      x: cells.map(([columnUser]) => userIndexes.get(columnUser)),
      y: cells.map(([, rowUser]) => userIndexes.get(rowUser)),
      hovertext: cells.map((pair) => `${escapeMarkup(pair.join(" and "))}: ${label}`),
      hoverinfo: "text",
      marker: { symbol, color, size: Math.min(14, 0.55 * cellSizePx) },
    };
  };
  const buildOutline = (group, groupIndex) => {
    const indexes = group.filter((user) => userIndexes.has(user)).map((user) => userIndexes.get(user));
    const [start, end] = [indexes[0] - 0.5, indexes.at(-1) + 0.5];
    const line = supported
      ? { color: theme.getColor(groupIndex), width: 2 }
      : { color: theme.muted, width: 1, dash: "dot" };
    return indexes.length > 1 ? [{ type: "rect", x0: start, x1: end, y0: start, y1: end, line }] : [];
  };
  const axis = {
    tickvals: users.map((_, index) => index),
    ticktext: users.map((user) => escapeMarkup(truncateText(user, 13))),
    tickfont: { size: Math.min(12, Math.max(7, 0.8 * cellSizePx)) },
    showgrid: false,
    constrain: "domain",
  };
  return {
    traces: [buildTrace(red, "x", theme.critical, "red"), buildTrace(blue, "circle", theme.accent, "blue")],
    layout: {
      shapes: groups.flatMap(buildOutline),
      xaxis: { ...axis, range: [-0.6, users.length - 0.4], side: "top", tickangle: -90 },
      yaxis: { ...axis, range: [users.length - 0.4, -0.6], scaleanchor: "x" },
    },
  };
}
