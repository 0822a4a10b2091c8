// The timing page: a room's groups, inferred from post timestamps alone (Çamtepe et al. 2005).

import { getJson } from "../api.js";
import { createChart } from "../charts/chart.js";
import { buildPairsFigure } from "../charts/pairs.js";
import { getColor, getLetterLabel } from "../chat.js";
import {
  joinWithCommas,
  renderBadge,
  renderCard,
  renderEmptyState,
  renderNote,
  renderTable,
  renderUserLink,
} from "../components.js";
import { createRegion, h } from "../dom.js";
import { formatCount, formatNumber, sumValues } from "../format.js";
import { scope } from "../route.js";
import { createRoomHeading } from "./room-heading.js";

const METHOD_LABELS = { connect: "Connect", "color-merge": "Colour and merge", likelihood: "Likelihood" };
const MAX_LISTED_GROUPS = 12;
const MAX_LISTED_MEMBERS = 20;

const getSelectedMethod = (timing) => timing.methods.find(({ method }) => method === timing.method);

export function createTimingPage({ room }) {
  const heading = createRoomHeading("timing", room);
  const bannerRegion = createRegion("div", renderResultBanner);
  const legendRegion = createRegion("div", renderPairLegend);
  const pairsChart = createChart("matrix", "Red and blue pairs of users, a group at a time", buildPairsFigure);
  const groupsRegion = createRegion("div", renderGroupList);
  const methodsRegion = createRegion("div", renderMethodTable);
  return {
    view: [
      heading.view,
      bannerRegion,
      h(
        "div.columns",
        renderCard("Red and blue pairs", legendRegion, pairsChart),
        h("div.stack", renderCard("The colouring", groupsRegion), renderCard("Methods", methodsRegion)),
      ),
    ],
    async refresh() {
      const { timing } = await getJson("timing", { ...scope, room: await heading.getRoom() });
      for (const region of [bannerRegion, legendRegion, groupsRegion, methodsRegion]) region.setData(timing);
      const hasPairs = timing && timing.red.length + timing.blue.length > 0;
      pairsChart.setData(
        hasPairs ? { users: timing.users, red: timing.red, blue: timing.blue, ...getSelectedMethod(timing) } : null,
      );
    },
  };
}

function renderResultBanner(timing) {
  if (!timing) return null;
  const { supported, groups } = getSelectedMethod(timing);
  return supported
    ? h(
        "p.banner.success",
        h("b", `✓ The evidence supports ${formatCount(groups.length, "group")}. `),
        "They were found from the times of posts alone, and they predict gaps that the method had not seen.",
      )
    : h(
        "p.banner.warning",
        h("b", "▲ The evidence supports no groups here. "),
        "Timing shows groups only where people take turns, which in most rooms they do not. The colouring below is no finding: the Chat tab shows who answers whom.",
      );
}

function renderPairLegend(timing) {
  if (!timing || timing.threshold_s === null)
    return renderEmptyState("There are too few gaps between posts to tell short ones from long ones.");
  const userCount = sumValues(getSelectedMethod(timing).groups.map((group) => group.length));
  const threshold = `${formatNumber(timing.threshold_s)} s`;
  return [
    h(
      "p",
      h("b.error", "✖ Red "),
      `(${formatCount(timing.red_pairs, "pair")}): they once posted within about ${threshold} of each other, which the method takes as too quick for a reply.`,
    ),
    h("p", h("b.accent", "● Blue "), `(${formatCount(timing.blue_pairs, "pair")}): their shortest gap is longer.`),
    renderNote(
      "Boxes are the colouring's groups.",
      userCount > timing.users.length &&
        ` The chart shows ${timing.users.length} of ${formatCount(userCount, "user")}.`,
    ),
  ];
}

function renderGroupList(timing) {
  if (!timing) return renderEmptyState("There is no colouring yet.");
  const { supported, groups } = getSelectedMethod(timing);
  const renderItem = (group, index) => {
    const omittedMemberCount = group.length - MAX_LISTED_MEMBERS;
    return h(
      "li.group",
      h("span.color-label", { "--color": supported ? getColor(index) : "var(--muted)" }, getLetterLabel(index)),
      h(
        "span",
        joinWithCommas(group.slice(0, MAX_LISTED_MEMBERS).map((user) => renderUserLink(user))),
        omittedMemberCount > 0 && ` and ${formatNumber(omittedMemberCount)} more`,
      ),
    );
  };
  const omittedGroupCount = groups.length - MAX_LISTED_GROUPS;
  return [
    h("ul.posts", groups.slice(0, MAX_LISTED_GROUPS).map(renderItem)),
    omittedGroupCount > 0 && renderNote(`and ${formatCount(omittedGroupCount, "smaller group")}`),
  ];
}

function renderMethodTable(timing) {
  if (!timing) return renderEmptyState("No method has run yet.");
  const buildRow = ({ method, groups, supported }) => [
    METHOD_LABELS[method] + (method === timing.method ? " (shown)" : ""),
    formatNumber(groups.length),
    supported ? renderBadge("success", "✓ supported") : renderBadge("neutral", "not supported"),
  ];
  return renderTable(["Method", "Groups>", "Evidence>"], timing.methods.map(buildRow));
}
