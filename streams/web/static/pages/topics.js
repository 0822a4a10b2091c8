// The topics page: trends, maps of tags and threads, and thread clusters.

import { getJson } from "../api.js";
import { createChart } from "../charts/chart.js";
import { buildMapFigure } from "../charts/map.js";
import { renderPostList } from "../chat.js";
import {
  joinWithCommas,
  renderAnalysisAge,
  renderBadge,
  renderCard,
  renderEmptyState,
  renderHeading,
  renderNote,
  renderPendingAnalysis,
  renderRoomLink,
  renderSparkline,
  renderUserLink,
} from "../components.js";
import { createRegion, h } from "../dom.js";
import { formatCount, formatNumber } from "../format.js";
import { buildHref, navigateTo, scope } from "../route.js";

const DIRECTION_BADGES = { new: ["success", "★ new"], rising: ["warning", "↑ rising"], fading: ["info", "↓ fading"] };
const MAX_TOPIC_WORDS = 6;

export function createTopicsPage() {
  const trendsRegion = createRegion("div", renderTrendList);
  const tagMap = createMapCard("tags", "Tag map", "No post has tags or hashtags.", ({ label }) =>
    navigateTo("search", { q: label }),
  );
  const threadMap = createMapCard(
    "threads",
    "Thread map",
    "No thread has enough words yet.",
    (point, { openings }) => (location.hash = buildThreadHref(point, openings)),
  );
  const clustersRegion = createRegion("div", renderClusterTiles);
  return {
    view: [
      renderHeading("Topics"),
      h("div.columns.even", renderCard("Trends", trendsRegion), h("div.stack", threadMap.view, tagMap.view)),
      h("h2.section", "Thread clusters"),
      clustersRegion,
    ],
    async refresh() {
      const data = await getJson("topics", scope);
      trendsRegion.setData(data.trends);
      tagMap.setData(data.maps);
      threadMap.setData(data.maps);
      clustersRegion.setData(data.clusters);
    },
  };
}

function buildThreadHref({ room, thread }, threadStarts) {
  const firstPost = threadStarts[room]?.[thread];
  return buildHref("room", { room, conversation: firstPost?.conversation, around: firstPost?.id });
}

function renderTrendList(report) {
  if (!report) return renderPendingAnalysis();
  if (!report.topics.length)
    return renderEmptyState(
      `No topics yet, in ${formatCount(report.posts, "post")}. They form once the same words keep coming up together.`,
    );
  return [
    renderNote(
      `${formatCount(report.topics.length, "topic")} in the latest ${formatCount(report.posts, "post")}. Open one for its rooms and examples.`,
    ),
    h("div.scroll-area.long", report.topics.map(renderTrend)),
    renderAnalysisAge(report),
  ];
}

function renderTrend({ id, words, posts, trend: counts, direction, rooms, tags, examples }) {
  return h(
    "details.topic",
    h(
      "summary",
      { "data-key": id },
      h(
        "span",
        h("b", words[0]),
        words.slice(1, MAX_TOPIC_WORDS).map((word) => `, ${word}`),
        " ",
        direction in DIRECTION_BADGES && renderBadge(...DIRECTION_BADGES[direction]),
      ),
      renderSparkline(counts, `Posts over time: ${counts.join(", ")}`),
      h("span.note.align-right", formatNumber(posts)),
    ),
    renderNote(
      `Topic ${id}, in `,
      joinWithCommas(Object.keys(rooms).map((room) => renderRoomLink(room))),
      " ",
      Object.keys(tags).map((tag) => renderBadge("neutral", tag)),
    ),
    renderPostList(examples),
  );
}

function createMapCard(kind, title, emptyMessage, onClick) {
  let latestMaps;
  const chart = createChart("map", title, buildMapFigure, ({ point }) => onClick(point, latestMaps));
  const captionRegion = createRegion("div", (maps) => {
    if (!maps) return renderPendingAnalysis();
    return maps[kind].points.length
      ? [
          renderNote(
            "Points lie close where their topics are alike, and the shape and colour show the leading one. A click opens one.",
          ),
          renderAnalysisAge(maps),
        ]
      : renderEmptyState(emptyMessage);
  });
  return {
    view: renderCard(title, chart, captionRegion),
    setData(maps) {
      latestMaps = maps;
      chart.setData(maps?.[kind].points.length ? maps[kind] : null);
      captionRegion.setData(maps);
    },
  };
}

function renderClusterTiles(result) {
  if (!result) return renderPendingAnalysis();
  if (!result.clusters.length) return renderEmptyState("There are no threads to cluster yet.");
  const renderThread = (thread) =>
    h(
      "li",
      h(
        "span.row.nowrap",
        h("a.truncated", { href: buildThreadHref(thread, result.openings) }, thread.title || "no text"),
        h("span.note.push-right", formatCount(thread.posts, "post")),
      ),
    );
  const renderTile = ({ words, size, leaders, threads }) =>
    renderCard(
      words.slice(0, 4).join(", ") || "No words",
      renderNote(
        formatCount(size, "thread"),
        leaders.length > 0 && [", led by ", joinWithCommas(leaders.map((user) => renderUserLink(user)))],
      ),
      h("ul.posts", threads.map(renderThread)),
    );
  return [
    renderNote("Threads, or conversations in chat, that share their people and their words."),
    h("div.tiles", result.clusters.map(renderTile)),
    renderAnalysisAge(result),
  ];
}
