// The interests page: groups of users who post in the same rooms and topics at similar times.

import { getJson } from "../api.js";
import { createChart } from "../charts/chart.js";
import { buildCircleFigure } from "../charts/circle.js";
import { getColor } from "../chat.js";
import {
  renderAnalysisAge,
  renderCard,
  renderChips,
  renderEmptyState,
  renderHeading,
  renderMeters,
  renderNote,
  renderPendingAnalysis,
  renderRoomLink,
  renderUserLink,
} from "../components.js";
import { createRegion, h } from "../dom.js";
import { formatCount, formatNumber, formatPercent } from "../format.js";
import { navigateTo, scope } from "../route.js";

const MAX_GRAPH_GROUPS = 8;
const MAX_GRAPH_NODES = 48;
const MAX_LISTED_MEMBERS = 12;
const MAX_SHARED_INTERESTS = 3;

export function createInterestsPage({ group: selectedId }) {
  const summaryRegion = createRegion("div", renderSummary);
  const graphChart = createChart(
    "square.large",
    "The best connected members of the largest groups, and their ties",
    buildCircleFigure,
    (user) => navigateTo("user", { user }),
  );
  const groupsRegion = createRegion("div.tiles", (groups) =>
    groups.map((group, index) => renderGroupCard(group, index, String(group.id) === selectedId)),
  );
  return {
    view: [
      renderHeading("Interest groups"),
      h("div.columns.list-first", renderCard("Who shares interests", summaryRegion, graphChart), groupsRegion),
    ],
    async refresh() {
      const { interests } = await getJson("interests", scope);
      summaryRegion.setData(interests);
      graphChart.setData(interests?.groups.length ? buildMemberGraph(interests) : null);
      groupsRegion.setData(interests?.groups ?? []);
    },
    onMounted: () => groupsRegion.querySelector(".highlighted")?.scrollIntoView({ block: "center" }),
  };
}

function renderSummary(interests) {
  if (!interests) return renderPendingAnalysis();
  const usersLabel = `${formatCount(interests.users, "user")} with ${formatCount(interests.min_posts, "post")} or more`;
  return [
    interests.group_count
      ? h(
          "p",
          `${formatCount(interests.group_count, "group")} among ${usersLabel}. Members post in the same rooms and topics, within ${interests.window} of each other.`,
        )
      : renderEmptyState(`There are no groups among the ${usersLabel}. They appear as people post more.`),
    interests.group_count > interests.groups.length && renderNote(`The ${interests.groups.length} largest are shown.`),
    interests.approximate && renderNote("With so many users, only the likeliest pairs were compared."),
    renderAnalysisAge(interests),
  ];
}

function buildMemberGraph({ groups, edges }) {
  const largestGroups = groups.slice(0, MAX_GRAPH_GROUPS);
  const nodes = largestGroups.flatMap((group, groupIndex) =>
    group.members.slice(0, MAX_GRAPH_NODES / largestGroups.length).map((user) => ({ user, label: user, groupIndex })),
  );
  const users = new Set(nodes.map((node) => node.user));
  return {
    nodes,
    edges: edges
      .filter(([source, target]) => users.has(source) && users.has(target))
      .map(([source, target, weight]) => [source, target, weight / 3]),
  };
}

function renderGroupCard({ id, members, rooms, topics }, index, isSelected) {
  const links = members.map((user) => renderUserLink(user));
  const collapsedLinks = links.splice(MAX_LISTED_MEMBERS);
  const buildRows = (interests, renderLabel) =>
    interests
      .slice(0, MAX_SHARED_INTERESTS)
      .map(({ name, share, share_elsewhere }) => [
        renderLabel(name),
        share,
        [formatPercent(share), h("span.note", ` · ${formatPercent(share_elsewhere)}`)],
      ]);
  const rows = [...buildRows(rooms, (room) => renderRoomLink(room)), ...buildRows(topics, (topic) => topic)];
  const card = renderCard(
    [
      h("span.color-label", { "--color": getColor(index) }, id),
      `Group ${id}`,
      h("span.note.push-right", formatCount(members.length, "member")),
    ],
    renderChips(links),
    collapsedLinks.length > 0 &&
      h(
        "details",
        h("summary", { "data-key": id }, `${formatNumber(collapsedLinks.length)} more`),
        renderChips(collapsedLinks),
      ),
    rows.length > 0 && [renderNote("Share of their posts · of other people's"), renderMeters(rows)],
  );
  card.classList.toggle("highlighted", isSelected);
  return card;
}
