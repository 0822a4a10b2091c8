// Components for alert lists and for verdicts on accounts.

import { postJson } from "./api.js";
import { renderBadge, showToast } from "./components.js";
import { h } from "./dom.js";
import { formatCount, formatNumber, formatRelativeTime } from "./format.js";
import { buildHref, scope } from "./route.js";

const SEVERITY_LABELS = { info: "● info", warning: "▲ warning", critical: "◆ critical" };

export const renderSeverityBadge = (alert) => renderBadge(alert.severity, SEVERITY_LABELS[alert.severity]);
export const formatAlertKind = (kind) => kind[0].toUpperCase() + kind.slice(1).replaceAll("-", " ");

export function renderVerdictBadge(verdict) {
  return verdict && (verdict === "spam" ? renderBadge("critical", "✕ spam") : renderBadge("success", "✓ not spam"));
}

export function renderVerdictButtons(users) {
  const usersLabel = users.length === 1 ? users[0] : formatCount(users.length, "account");
  const renderButton = (verdict, text, selector) => {
    const submitVerdict = () =>
      postJson("verdicts", { ...scope, users, verdict }).then(
        () => showToast(`Marked ${usersLabel} as ${text.toLowerCase()}.`),
        (error) => showToast(`Not marked: ${error.message}`),
      );
    const label = `Mark ${usersLabel} as ${text.toLowerCase()}`;
    return h(selector, { onclick: submitVerdict, "aria-label": label, "data-key": label }, text);
  };
  return h("span.buttons", renderButton("spam", "Spam", "button.danger"), renderButton("ok", "Not spam", "button"));
}

export function renderAlertList(alerts, getHref = (alert) => buildHref("alerts", { id: alert.id }), selectedId = null) {
  const renderItem = (alert) => {
    const omittedCount = alert.user_count - alert.users.length;
    const usersLabel = alert.users.join(", ") + (omittedCount ? ` and ${formatNumber(omittedCount)} more` : "");
    return h(
      `a.alert.${alert.severity}`,
      { href: getHref(alert), "aria-current": alert.id === selectedId && "true" },
      h(
        "span.row",
        h("b", formatAlertKind(alert.kind)),
        renderSeverityBadge(alert),
        alert.open && renderBadge("open", "open"),
        renderVerdictBadge(alert.verdict),
        h("span.note.push-right", formatRelativeTime(alert.opened)),
      ),
      h("span", alert.summary),
      h("span.note.truncated", [alert.rooms.slice(0, 3).join(", "), usersLabel].filter(Boolean).join(" · ")),
    );
  };
  return h(
    "ul.alerts",
    alerts.map((alert) => h("li", renderItem(alert))),
  );
}
