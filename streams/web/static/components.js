// UI components that several pages share.

import { h } from "./dom.js";
import { formatRelativeTime } from "./format.js";
import { buildHref } from "./route.js";

const TOAST_DURATION_MS = 4000;
let toastTimer;

/** Render a link to `user`. `bdi` isolates direction marks in `label` from the surrounding text. */
export const renderUserLink = (user, label = user) =>
  h("a.user", { href: buildHref("user", { user }) }, h("bdi", label));
export const renderRoomLink = (room, parameters = {}) =>
  h("a", { href: buildHref("room", { room, ...parameters }) }, h("bdi", room));
export const renderEmptyState = (...children) => h("p.empty", children);
export const renderNote = (...children) => h("p.note", children);
export const renderBadge = (variant, ...children) => h(`span.badge.${variant}`, children);
export const renderChips = (items) =>
  h(
    "ul.chips",
    items.map((item) => h("li", item)),
  );
export const joinWithCommas = (items) => items.flatMap((item, index) => (index ? [", ", item] : [item]));
export const renderCard = (title, ...children) => h("section.card", h("h2", title), children);

/** Render the page heading `title`, followed by `children`, and set the document's title. */
export function renderHeading(title, ...children) {
  document.title = `${title} · hubbub`;
  return h("div.heading", h("h1", h("bdi", title)), children);
}

export function renderStatTile(label, value, detail) {
  return h("div.card.stat", h("span.note", label), h("strong", value), h("span.note", detail));
}

/** Render a table. In `headers`, a trailing `>` aligns right and a leading `?` hides on mobile. */
export function renderTable(headers, rows) {
  const columnClasses = headers.map(
    (header) => (header.endsWith(">") ? ".align-right" : "") + (header.startsWith("?") ? ".desktop-only" : ""),
  );
  const renderRow = (tag, cells) =>
    h(
      "tr",
      cells.map((cell, column) => h(tag + columnClasses[column], [cell])),
    );
  const labels = headers.map((header) => header.replace(/^\?|>$/g, ""));
  return h(
    "table",
    h("thead", renderRow("th", labels)),
    h(
      "tbody",
      rows.map((row) => renderRow("td", row)),
    ),
  );
}

/** Render `rows` of `[label, fraction of the full width, displayed value]` as horizontal bars. */
export function renderMeters(rows) {
  const renderMeter = ([label, fraction, value]) =>
    h("li", { "--fraction": fraction }, h("span", label), h("b", value));
  return h("ul.meters", rows.map(renderMeter));
}

export function renderTopicMeters(topics) {
  if (!topics.length) return renderEmptyState("No topic stands out in these posts.");
  return renderMeters(topics.map(({ words, posts }) => [words.slice(0, 5).join(", "), posts / topics[0].posts, posts]));
}

export function renderSparkline(counts, label) {
  const maxCount = Math.max(1, ...counts);
  return h(
    "span.sparkline",
    { role: "img", "aria-label": label },
    counts.map((count) => h("i", { "--fraction": count / maxCount })),
  );
}

export const renderPendingAnalysis = () =>
  renderEmptyState("This analysis is on its way. It runs in the background, and will appear here by itself.");

export function renderAnalysisAge(result) {
  return renderNote(
    `Computed ${formatRelativeTime(result.computed)}${result.current ? "" : "; posts have arrived since"}.`,
  );
}

export function showToast(message) {
  const element = document.getElementById("toast");
  element.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), TOAST_DURATION_MS);
}

export function renderCopyButton(label, text) {
  return h("button", { onclick: () => copyToClipboard(text).then(() => showToast("Copied.")) }, label);
}

/** Copy `text`. An insecure context has no `navigator.clipboard`, and uses `execCommand`. */
async function copyToClipboard(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const handleCopy = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", handleCopy, { once: true });
  document.execCommand("copy");
}
