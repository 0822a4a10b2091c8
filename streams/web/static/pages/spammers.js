// The spammers page: patterns that distinguish the accounts that are banned or marked as spam.

import { getJson } from "../api.js";
import {
  renderAnalysisAge,
  renderCard,
  renderCopyButton,
  renderEmptyState,
  renderHeading,
  renderMeters,
  renderNote,
  renderPendingAnalysis,
} from "../components.js";
import { createRegion, h } from "../dom.js";
import { formatCount, formatNumber, formatPercent } from "../format.js";
import { buildHref, scope } from "../route.js";

export function createSpammersPage() {
  const reportRegion = createRegion("div.stack", renderReport);
  return {
    view: [renderHeading("Spammer descriptions"), reportRegion],
    refresh: async () => reportRegion.setData((await getJson("spammers", scope)).spammers),
  };
}

function renderReport(report) {
  if (!report) return renderPendingAnalysis();
  if (!report.description) {
    const advice = renderNote(
      "Verdicts on ",
      h("a", { href: buildHref("alerts") }, "alerts"),
      " count, and so do bans. Descriptions follow within minutes.",
    );
    const reason = report.why_not.split("`").map((segment, index) => (index % 2 ? h("code", segment) : segment));
    return renderCard("Nothing to describe yet", h("p", reason), advice, renderAnalysisAge(report));
  }
  const { rows, positives, patterns } = report.description;
  const baseRate = formatPercent(positives / rows);
  return [
    h(
      "div",
      h(
        "p.lead",
        `${formatNumber(positives)} of ${formatCount(rows, "account")} (${baseRate}) are banned or marked as spam. These patterns set their first posts apart.`,
      ),
      renderNote(
        `A pattern whose precision on new accounts is near ${baseRate} is chance. To be alerted on one, add its rule to your settings file.`,
      ),
      renderAnalysisAge(report),
    ),
    patterns.length
      ? h("div.tiles", patterns.map(renderPatternCard))
      : renderEmptyState("No pattern sets them apart. More verdicts may bring one out."),
  ];
}

function renderPatternCard({ conditions, size, tp, precision, recall, cv_precision, settings }, patternIndex) {
  const buildRow = (label, fraction) => [label, fraction ?? 0, fraction === null ? "–" : formatPercent(fraction)];
  return renderCard(
    [`Pattern ${patternIndex + 1}`, h("span.push-right", renderCopyButton("Copy the rule", settings))],
    h(
      "p.conditions",
      conditions.map((condition, index) => [index > 0 && " and ", h("code", condition)]),
    ),
    renderMeters([
      buildRow(`Precision (${formatNumber(tp)} of ${formatCount(size, "account")})`, precision),
      buildRow("Precision on new accounts", cv_precision),
      buildRow("Share of spammers found", recall),
    ]),
    h("details", h("summary", { "data-key": patternIndex }, "The rule"), h("pre", settings)),
  );
}
