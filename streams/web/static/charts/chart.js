// Draws Plotly figures in the page's theme. Plotly is large, so it is loaded lazily.

import { PALETTE_SIZE } from "../chat.js";
import { h } from "../dom.js";

const PLOTLY_CONFIG = { displayModeBar: false, showTips: false, doubleClick: "reset" };
const HTML_ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };
let plotlyPromise;

/** Escape `text` for a label. Plotly parses markup in labels, so all user input must be escaped. */
export const escapeMarkup = (text) => text.replace(/[&<>]/g, (character) => HTML_ENTITIES[character]);

/** Resolve to Plotly, or to null if the download fails. The next call then retries. */
function loadPlotly() {
  plotlyPromise ??= new Promise((resolve) => {
    const onerror = () => {
      plotlyPromise = null;
      resolve(null);
    };
    document.head.append(h("script", { src: "plotly.js", onload: () => resolve(window.Plotly), onerror }));
  });
  return plotlyPromise;
}

function readTheme() {
  // The theme's colors are `light-dark()` pairs, which only an element's computed style resolves.
  const probe = document.body.appendChild(h("span"));
  const resolveColor = (name) => {
    probe.style.color = `var(--${name})`;
    return getComputedStyle(probe).color;
  };
  const namedColors = ["text", "muted", "border", "card", "accent", "critical"].map((name) => [
    name,
    resolveColor(name),
  ]);
  const palette = Array.from({ length: PALETTE_SIZE }, (_, index) => resolveColor(`color-${index}`));
  probe.remove();
  return { ...Object.fromEntries(namedColors), getColor: (index) => palette[index % PALETTE_SIZE] };
}

function applyTheme(layout, theme) {
  const axis = {
    gridcolor: theme.border,
    linecolor: theme.border,
    zeroline: false,
    fixedrange: true,
    automargin: true,
  };
  return {
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: theme.muted },
    hoverlabel: { bgcolor: theme.card, bordercolor: theme.border, font: { color: theme.text } },
    margin: { l: 4, r: 4, t: 4, b: 4 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
    showlegend: false,
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
  };
}

/**
 * Create an element whose `setData(data)` draws `buildFigure(data, theme, width)`, or hides the
 * element if `data` is null. A click on a point passes the point's `customdata` to `onClick`.
 */
export function createChart(classNames, label, buildFigure, onClick) {
  const element = h(`div.chart.${classNames}`, { role: "img", "aria-label": label, hidden: true });
  let latestData, drawnState;

  async function drawFigure() {
    const Plotly = await loadPlotly();
    const { clientWidth: width, clientHeight: height } = element;
    const theme = readTheme();
    const state = JSON.stringify([latestData, theme, width, height]);
    if (!Plotly || !latestData || !width || state === drawnState) return;
    const isFirstDraw = !drawnState;
    drawnState = state;
    const { traces, layout } = buildFigure(latestData, theme, width);
    await Plotly.react(element, traces, { ...applyTheme(layout, theme), width, height }, PLOTLY_CONFIG);
    if (isFirstDraw && onClick) element.on("plotly_click", ({ points }) => onClick(points[0].customdata));
  }

  element.setData = (data) => {
    latestData = data;
    element.hidden = !data;
    if (data) drawFigure();
  };
  element.redraw = () => latestData && drawFigure();
  return element;
}

export function redrawCharts() {
  for (const element of document.querySelectorAll(".chart")) element.redraw();
}

/** Purge every chart, since Plotly otherwise keeps references to it. */
export function releaseCharts() {
  for (const element of document.querySelectorAll(".js-plotly-plot")) window.Plotly.purge(element);
}
