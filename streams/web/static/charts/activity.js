// A bar chart of post counts over time, with the baseline (the API's `usual`) as a line.

import { formatIso, sumValues } from "../format.js";

// A ratio to a smaller baseline is mostly noise.
const MIN_BASELINE_POSTS = 10;

/**
 * Return the ratio of posts to their baseline over the last `barCount` complete bars.
 * Return null if the baseline is missing or below `MIN_BASELINE_POSTS`.
 */
export function computeBaselineRatio({ posts, usual: baseline }, barCount) {
  const [actual, expected] = [posts, baseline].map((values) => values.slice(-barCount - 1, -1));
  return expected.includes(null) || sumValues(expected) < MIN_BASELINE_POSTS
    ? null
    : sumValues(actual) / sumValues(expected);
}

/** Build the figure. Bars outside the optional `visibleRange`, `[first, last]` times, are dimmed. */
export function buildActivityFigure({ start, step_s, posts, usual: baseline, visibleRange }, theme, width) {
  const [startMs, stepMs] = [Date.parse(start), 1000 * step_s];
  const barStartsMs = posts.map((_, index) => startMs + index * stepMs);
  const isInRange = (timeMs) =>
    !visibleRange || (timeMs + stepMs > Date.parse(visibleRange[0]) && timeMs <= Date.parse(visibleRange[1]));
  const traceDefaults = {
    x: barStartsMs.map(formatIso),
    customdata: barStartsMs.map((timeMs) => formatIso(timeMs + stepMs / 2)),
    hovertemplate: "%{y:,}",
  };
  const marker = { color: theme.accent, opacity: barStartsMs.map((timeMs) => (isInRange(timeMs) ? 0.85 : 0.3)) };
  const line = { color: theme.text, width: 1.5, dash: "dot" };
  const hasBaseline = baseline.some((value) => value !== null);
  return {
    traces: [
      { ...traceDefaults, type: "bar", name: "Posts", y: posts, marker },
      { ...traceDefaults, type: "scatter", mode: "lines", name: "Usual", y: baseline, line, visible: hasBaseline },
    ],
    layout: {
      showlegend: !visibleRange && hasBaseline,
      hovermode: "x unified",
      bargap: 0.15,
      margin: { l: 4, r: 4, t: 4, b: 36 },
      xaxis: { type: "date", showgrid: false, tickangle: 0, nticks: Math.round(width / 90) },
      yaxis: { rangemode: "tozero", nticks: visibleRange ? 3 : 5 },
    },
  };
}
