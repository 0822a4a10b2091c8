// The overview page: a community's activity against its baseline, its rooms, alerts and sources.

import { getJson } from "../api.js";
import { buildActivityFigure, computeBaselineRatio } from "../charts/activity.js";
import { createChart } from "../charts/chart.js";
import {
  renderBadge,
  renderCard,
  renderEmptyState,
  renderHeading,
  renderNote,
  renderRoomLink,
  renderSparkline,
  renderStatTile,
  renderTable,
} from "../components.js";
import { createRegion, h } from "../dom.js";
import { formatCount, formatNumber, formatPeriod, formatRelativeTime, sumValues } from "../format.js";
import { buildHref, scope } from "../route.js";
import { renderAlertList } from "../verdicts.js";

const RECENT_BAR_COUNT = 6;
// Activity is flagged from this ratio to the baseline on, and from its inverse down.
const ANOMALY_RATIO = 1.5;

export function createOverviewPage() {
  const statsRegion = createRegion("div.stats", renderStatTiles);
  const activityChart = createChart("tall", "Posts over time, and their usual level", buildActivityFigure);
  const captionRegion = createRegion("div", renderActivityCaption);
  const roomsRegion = createRegion("div", renderRoomTable);
  const alertsRegion = createRegion("div", (alerts) =>
    alerts.length
      ? renderAlertList(alerts)
      : renderEmptyState("No alerts. Floods, spam waves and surges will appear here."),
  );
  const sourcesRegion = createRegion("div", renderSourceList);
  return {
    view: [
      renderHeading(scope.community),
      statsRegion,
      h(
        "div.columns",
        h("div.stack", renderCard("Activity", activityChart, captionRegion), renderCard("Rooms", roomsRegion)),
        h(
          "div.stack",
          renderCard(["Latest alerts", h("a.push-right", { href: buildHref("alerts") }, "All alerts")], alertsRegion),
          renderCard("Sources", sourcesRegion),
        ),
      ),
    ],
    async refresh() {
      const data = await getJson("overview", scope);
      statsRegion.setData(data);
      activityChart.setData(data.activity);
      captionRegion.setData(data.activity);
      roomsRegion.setData(data.rooms);
      alertsRegion.setData(data.alerts);
      sourcesRegion.setData(data);
    },
  };
}

function renderStatTiles({ posts, rooms, activity, open_alerts, sources, last_event }) {
  const ratio = activity && computeBaselineRatio(activity, RECENT_BAR_COUNT);
  const periodLabel = activity && `over the last ${formatPeriod(RECENT_BAR_COUNT * activity.step_s)}`;
  const disconnectedCount = sources.filter((source) => !source.connected).length;
  return [
    renderStatTile("Posts", formatNumber(posts), `in ${formatCount(rooms.length, "room")}`),
    ratio === null
      ? renderStatTile("Against the usual", "–", "too few earlier posts")
      : renderStatTile("Against the usual", `${ratio.toFixed(1)}×`, periodLabel),
    renderStatTile(
      "Open alerts",
      h(open_alerts ? "a.error" : "a", { href: buildHref("alerts") }, formatNumber(open_alerts)),
      open_alerts ? "not closed yet" : "all quiet",
    ),
    renderStatTile(
      "Sources",
      disconnectedCount ? h("span.error", `${disconnectedCount} down`) : "Healthy",
      last_event && `last event ${formatRelativeTime(last_event)}`,
    ),
  ];
}

function renderActivityCaption(activity) {
  if (!activity) return renderEmptyState("Nobody has posted yet.");
  const qualifier = activity.step_s < activity.period_s ? "the same time in earlier" : "the earlier";
  const periods = `${formatPeriod(activity.period_s)}s`;
  const hasBaseline = activity.usual.some((value) => value !== null);
  const baselineText = hasBaseline
    ? `The usual is the median of ${qualifier} ${periods}.`
    : `The usual level appears once there are earlier ${periods}.`;
  return renderNote(`Posts in each ${formatPeriod(activity.step_s)}, up to the last event. ${baselineText}`);
}

function renderRoomTable(rooms) {
  const buildRow = ({ name, posts, last_event, activity }) => [
    renderRoomLink(name),
    renderSparkline(activity.posts, `${formatCount(sumValues(activity.posts), "post")} lately`),
    renderRatioBadge(computeBaselineRatio(activity, RECENT_BAR_COUNT)),
    formatNumber(posts),
    formatRelativeTime(last_event),
  ];
  const chartedRooms = rooms.filter((room) => room.activity);
  const omittedCount = rooms.length - chartedRooms.length;
  return [
    renderTable(["Room", "Lately", "?Against the usual", "Posts>", "?Last event>"], chartedRooms.map(buildRow)),
    omittedCount > 0 &&
      renderNote(h("a", { href: buildHref("room") }, `and ${formatCount(omittedCount, "quieter room")}`)),
  ];
}

function renderRatioBadge(ratio) {
  if (ratio === null) return h("span.note", "–");
  if (ratio >= ANOMALY_RATIO) return renderBadge("warning", `↑ ${ratio.toFixed(1)}× busier`);
  return ratio <= 1 / ANOMALY_RATIO ? renderBadge("info", "↓ quieter") : renderBadge("neutral", "as usual");
}

function renderSourceList({ sources, delivery }) {
  const renderItem = (name, errorMessage, healthyLabel, detail) =>
    h(
      "li",
      h(
        "span.row",
        h("b", name),
        errorMessage ? renderBadge("critical", `✕ ${errorMessage}`) : renderBadge("success", `✓ ${healthyLabel}`),
        h("span.note.push-right", detail),
      ),
    );
  const formatEventCounts = (source) =>
    formatCount(source.events, "event") + (source.rejected ? `, ${formatNumber(source.rejected)} rejected` : "");
  return h(
    "ul.posts",
    sources.map((source) => renderItem(source.name, source.problem, "connected", formatEventCounts(source))),
    delivery.map((status) =>
      renderItem(
        `to ${status.destination}`,
        status.problem,
        "delivering",
        `${formatNumber(status.sent)} sent, ${formatNumber(status.waiting)} waiting`,
      ),
    ),
  );
}
