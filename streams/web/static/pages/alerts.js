// The alerts page: a list, and the selected alert's evidence.

import { getJson } from "../api.js";
import { ConversationIndexes, renderChatLines, renderPostList } from "../chat.js";
import {
  joinWithCommas,
  renderBadge,
  renderCard,
  renderCopyButton,
  renderEmptyState,
  renderHeading,
  renderNote,
  renderRoomLink,
  renderUserLink,
} from "../components.js";
import { createRegion, h } from "../dom.js";
import { formatCount, formatDateTime, formatNumber } from "../format.js";
import { buildHref, navigateTo, scope } from "../route.js";
import {
  formatAlertKind,
  renderAlertList,
  renderSeverityBadge,
  renderVerdictBadge,
  renderVerdictButtons,
} from "../verdicts.js";

const EVIDENCE_LABELS = { window_s: "window (s)", shared: "they share" };

export function createAlertsPage({ id, kind, before }) {
  let selectedId = id;
  const getAlertHref = (alert) => buildHref("alerts", { kind, before, id: alert.id });
  const listRegion = createRegion("div.scroll-area", ({ alerts, has_earlier }) => [
    before && h("a.pagination-link", { href: buildHref("alerts", { kind }) }, "↑ Latest alerts"),
    alerts.length
      ? renderAlertList(alerts, getAlertHref, selectedId)
      : renderEmptyState(
          kind ? "No alerts of this kind." : "No alerts. Floods, spam waves and surges will appear here as they begin.",
        ),
    has_earlier &&
      h("a.pagination-link", { href: buildHref("alerts", { kind, before: alerts.at(-1).id }) }, "↓ Earlier alerts"),
  ]);
  const detailRegion = createRegion(
    "div.stack",
    (alert) => alert && [renderSummary(alert), renderAccounts(alert), renderContext(alert), renderSamples(alert)],
  );
  const renderOption = (name) => h("option", { value: name, selected: name === kind }, formatAlertKind(name));
  const kindSelect = createRegion("select", (names) => [h("option", { value: "" }, "All"), names.map(renderOption)]);
  kindSelect.onchange = () => navigateTo("alerts", { kind: kindSelect.value || null });
  return {
    view: [
      renderHeading("Alerts", h("label.row.push-right.note", "Kind", kindSelect)),
      h(
        id ? "div.columns.list-first.has-selection" : "div.columns.list-first",
        h("section.card", listRegion),
        detailRegion,
      ),
    ],
    async refresh() {
      const data = await getJson("alerts", { ...scope, kind, before });
      // The selection is kept as newer alerts arrive, or a click on Spam could hit the wrong one.
      selectedId ??= (data.alerts.find((alert) => alert.severity !== "info") ?? data.alerts[0])?.id;
      kindSelect.setData(data.kinds);
      listRegion.setData(data);
      detailRegion.setData(selectedId && (await getJson("alert", { ...scope, id: selectedId })));
    },
    onMounted() {
      const selectedItem = listRegion.querySelector("[aria-current]");
      if (selectedItem) listRegion.scrollTo(0, selectedItem.offsetTop - listRegion.clientHeight / 2);
    },
  };
}

function renderSummary(alert) {
  const { samples, conversations = [], ...otherEvidence } = alert.evidence;
  const formatValue = (value) => (typeof value === "number" ? formatNumber(value) : [value].flat().join(", "));
  const properties = [
    ["opened", formatDateTime(alert.opened)],
    [alert.open ? "closes" : "closed", formatDateTime(alert.closes)],
    ["rooms", joinWithCommas(alert.rooms.map((room) => renderRoomLink(room, { at: alert.opened })))],
    ...Object.entries(otherEvidence)
      .filter(([, value]) => value !== null)
      .map(([name, value]) => [EVIDENCE_LABELS[name] ?? name.replaceAll("_", " "), formatValue(value)]),
    ...conversations.map(({ room, conversation }) => [
      "conversation",
      renderRoomLink(room, { conversation, at: alert.updated }),
    ]),
  ];
  return renderCard(
    [
      formatAlertKind(alert.kind),
      renderSeverityBadge(alert),
      alert.open && renderBadge("open", "open"),
      renderVerdictBadge(alert.verdict),
    ],
    h("p.lead", alert.summary),
    h(
      "dl.properties",
      properties.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
    ),
  );
}

/** Render `users`, with verdict buttons unless `severity` is `info`, which reports no abuse. */
function renderAccounts({ users, verdicts, severity }) {
  if (!users.length) return null;
  const verdictsByUser = new Map(Object.entries(verdicts));
  const acceptsVerdict = severity !== "info";
  // A line break in a name must not inject a name or a command where the list is pasted.
  const clipboardText = users.map((user) => user.replace(/\p{Cc}/gu, "\uFFFD")).join("\n");
  return renderCard(
    [
      formatCount(users.length, "account"),
      h(
        "span.buttons.push-right",
        renderCopyButton("Copy names", clipboardText),
        acceptsVerdict && renderVerdictButtons(users),
      ),
    ],
    h(
      "ul.chips.scrollable",
      users.map((user) => h("li", renderUserLink(user), renderVerdictBadge(verdictsByUser.get(user)))),
    ),
    acceptsVerdict &&
      renderNote(
        "A verdict covers every account here, and bans nobody. “Not spam” exempts them from now on. To judge one, open its name.",
      ),
  );
}

function renderContext({ context: excerpts, users, evidence }) {
  const sampleIds = new Set((evidence.samples ?? []).map((sample) => sample.id));
  const isHighlighted = (post) => sampleIds.has(post.id) || users.includes(post.user);
  const renderExcerpt = ({ room, posts }) => {
    const around = (posts.find(isHighlighted) ?? posts[0]).id;
    return renderCard(
      ["In context: ", renderRoomLink(room, { around })],
      renderChatLines(posts, new ConversationIndexes().assignIndexes(posts), isHighlighted),
    );
  };
  return excerpts.filter(({ posts }) => posts.length).map(renderExcerpt);
}

function renderSamples({ evidence }) {
  return evidence.samples?.length > 0 && renderCard("Samples", renderPostList(evidence.samples));
}
