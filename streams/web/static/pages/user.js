// The user page: timeline, latest posts, reply partners, topics, interests and forecast.

import { getJson } from "../api.js";
import { createChart, escapeMarkup } from "../charts/chart.js";
import { renderPostList } from "../chat.js";
import {
  joinWithCommas,
  renderAnalysisAge,
  renderCard,
  renderEmptyState,
  renderHeading,
  renderMeters,
  renderNote,
  renderPendingAnalysis,
  renderRoomLink,
  renderTable,
  renderTopicMeters,
  renderUserLink,
} from "../components.js";
import { createRegion, h } from "../dom.js";
import { formatCount, formatIso, formatNumber, formatPercent, sumValues } from "../format.js";
import { buildHref, scope } from "../route.js";
import { renderVerdictBadge, renderVerdictButtons } from "../verdicts.js";

const MAX_CHARTED_ROOMS = 6;
const MAX_PREDICTIONS = 3;
const MAX_PARTNERS = 10;
const DAY_MS = 86_400_000;
const FILL_PATTERNS = ["", "/", ".", "\\", "x", "-", "+"];

export function createUserPage({ user }) {
  const timelineChart = createChart("tall", "Posts each day, by room", buildTimelineFigure);
  const headingRegion = createRegion("div", renderUserHeading);
  const captionRegion = createRegion("div", ({ posts_read }) =>
    posts_read
      ? renderNote(`${formatCount(posts_read, "post")}, under all their names.`)
      : renderEmptyState("They have not posted."),
  );
  // Keyed by the response field that each region renders.
  const regions = {
    posts: createRegion("div.scroll-area.short", (posts) =>
      posts.length ? renderPostList(posts) : renderEmptyState("None."),
    ),
    partners: createRegion("div", renderPartnerTable),
    topics: createRegion("div", renderTopicMeters),
    interests: createRegion("div", renderInterestList),
    forecast: createRegion("div", renderForecast),
  };
  return {
    view: [
      headingRegion,
      h(
        "div.columns",
        h("div.stack", renderCard("Timeline", timelineChart, captionRegion), renderCard("Latest posts", regions.posts)),
        h(
          "div.stack",
          renderCard("Talks with", regions.partners),
          renderCard("Topics", regions.topics),
          renderCard("Shares interests with", regions.interests),
          renderCard("Likely to post next in", regions.forecast),
        ),
      ),
    ],
    async refresh() {
      const data = await getJson("user", { ...scope, user });
      headingRegion.setData({
        user: data.user,
        name: data.name,
        verdict: data.verdict,
        linked_names: data.linked_names,
      });
      captionRegion.setData(data);
      timelineChart.setData(data.timeline.length ? data.timeline : null);
      for (const [field, region] of Object.entries(regions)) region.setData(data[field]);
    },
  };
}

function renderUserHeading({ user, name, verdict, linked_names }) {
  return renderHeading(
    name ?? user,
    name && name !== user && h("bdi.note", user),
    renderVerdictBadge(verdict),
    linked_names.length > 0 &&
      h("span.note", "renamed from or to ", joinWithCommas(linked_names.map((alias) => renderUserLink(alias)))),
    h("span.push-right", renderVerdictButtons([user])),
  );
}

function buildTimelineFigure(days, theme) {
  const cells = days.flatMap(({ day, rooms }) => Object.entries(rooms).map(([room, posts]) => ({ day, room, posts })));
  const countPosts = (roomCells) => sumValues(roomCells.map((cell) => cell.posts));
  const busiestRooms = [...Map.groupBy(cells, (cell) => cell.room)].sort(
    ([, left], [, right]) => countPosts(right) - countPosts(left),
  );
  const otherCells = busiestRooms.splice(MAX_CHARTED_ROOMS).flatMap(([, roomCells]) => roomCells);
  const [firstDayMs, lastDayMs] = [days[0], days.at(-1)].map(({ day }) => Date.parse(day));
  const daysPerBar = Math.ceil((lastDayMs - firstDayMs + 1) / DAY_MS / 60);
  const buildTrace = ([room, roomCells], index) => ({
    type: "histogram",
    histfunc: "sum",
    name: escapeMarkup(room),
    x: roomCells.map((cell) => cell.day),
    y: roomCells.map((cell) => cell.posts),
    marker: {
      color: theme.getColor(index),
      pattern: { shape: FILL_PATTERNS[index], fillmode: "overlay", size: 6, solidity: 0.2 },
    },
    xbins: { start: firstDayMs - DAY_MS / 2, size: DAY_MS * daysPerBar },
  });
  const range = [Math.min(firstDayMs - DAY_MS, lastDayMs - 7 * DAY_MS), lastDayMs + daysPerBar * DAY_MS].map(formatIso);
  return {
    traces: [...busiestRooms, ...(otherCells.length ? [["other rooms", otherCells]] : [])].map(buildTrace),
    layout: {
      barmode: "stack",
      bargap: 0.15,
      showlegend: true,
      xaxis: { type: "date", range, showgrid: false, tickangle: 0, nticks: 6 },
    },
  };
}

function renderPartnerTable(partners) {
  if (!partners.length) return renderEmptyState("They have answered nobody, and nobody has answered them.");
  const buildRow = (partner) => [
    renderUserLink(partner.user),
    formatNumber(partner.replies_to),
    formatNumber(partner.replies_from),
  ];
  return renderTable(["User", "Replies to them>", "From them>"], partners.slice(0, MAX_PARTNERS).map(buildRow));
}

function renderInterestList(interests) {
  if (!interests) return renderPendingAnalysis();
  const { group, neighbours } = interests;
  return [
    neighbours.length
      ? renderMeters(
          neighbours.map(({ user, correlation }) => [renderUserLink(user), correlation, correlation.toFixed(2)]),
        )
      : renderEmptyState("Nobody's rooms, topics and times are close enough to theirs."),
    group !== null &&
      renderNote("They are in ", h("a", { href: buildHref("interests", { group }) }, `interest group ${group}`), "."),
    renderAnalysisAge(interests),
  ];
}

function renderForecast(forecast) {
  if (!forecast) return renderPendingAnalysis();
  const buildRows = (predictions, renderLabel) =>
    predictions
      .slice(0, MAX_PREDICTIONS)
      .map(({ name, probability }) => [renderLabel(name), probability, formatPercent(probability)]);
  return [
    renderMeters([
      ...buildRows(forecast.rooms, (room) => renderRoomLink(room)),
      ...buildRows(forecast.topics, (topic) => topic),
    ]),
    !forecast.calibrated && renderNote("There is too little history to calibrate these chances."),
    renderAnalysisAge(forecast),
  ];
}
