// The room page: disentangled chat, live or at a given time, optionally of one conversation.

import { getJson } from "../api.js";
import { buildActivityFigure } from "../charts/activity.js";
import { createChart } from "../charts/chart.js";
import { buildCircleFigure } from "../charts/circle.js";
import { ConversationIndexes, renderChatLines, renderConversationLink } from "../chat.js";
import { renderCard, renderEmptyState, renderNote, renderTopicMeters } from "../components.js";
import { createRegion, h } from "../dom.js";
import { formatCount, formatDateTime, formatIso } from "../format.js";
import { buildHref, navigateTo, scope } from "../route.js";
import { createRoomHeading } from "./room-heading.js";

const MAX_LISTED_CONVERSATIONS = 6;
const MAX_GRAPH_NODES = 40;
const SCROLL_END_TOLERANCE_PX = 40;

export function createRoomPage({ room: requestedRoom, at, around, before, after, conversation }) {
  const heading = createRoomHeading("room", requestedRoom);
  const conversationIndexes = new ConversationIndexes();
  const isLive = !(at ?? around ?? before ?? after);
  let room;
  let isFirstRefresh = true;
  const getPageHref = (anchor) => buildHref("room", { room, conversation, ...anchor });

  const chatRegion = createRegion("div.scroll-area", (data) =>
    renderChatPage(data, conversationIndexes, getPageHref, around),
  );
  const statusRegion = createRegion("span.row", (message) => [
    conversation &&
      h("a.button.primary", { href: buildHref("room", { room, at, around, before, after }) }, "← Whole room"),
    h("span.note", message),
  ]);
  const timeInput = h("input", { type: "datetime-local", required: true, "aria-label": "A time to go to, in UTC" });
  const onsubmit = (event) => {
    event.preventDefault();
    navigateTo("room", { room, at: formatIso(`${timeInput.value}Z`) });
  };
  const latestButton = h(
    "button",
    { type: "button", onclick: () => (isLive && !conversation ? scrollToEnd() : navigateTo("room", { room })) },
    "Latest",
  );
  const activityChart = createChart(
    "strip",
    "Posts over time. A click goes to that time.",
    buildActivityFigure,
    (time) => navigateTo("room", { room, at: time }),
  );
  const graphChart = createChart("square", "Who talks with whom, as listed below", buildCircleFigure, (user) =>
    navigateTo("user", { user }),
  );
  const conversationsRegion = createRegion("div", (posts) => renderConversationList(posts, conversationIndexes));
  const topicsRegion = createRegion("div", renderTopicMeters);

  const scrollToEnd = () => chatRegion.scrollTo(0, chatRegion.scrollHeight);
  const isAtEnd = () =>
    chatRegion.scrollHeight - chatRegion.scrollTop - chatRegion.clientHeight < SCROLL_END_TOLERANCE_PX;

  async function refresh() {
    room = await heading.getRoom();
    // New posts would shift the lines that the user has scrolled up to.
    if (isLive && !isAtEnd()) return statusRegion.setData("Held while you read. Scroll down to follow.");
    const data = await getJson("chat", { ...scope, room, at, around, before, after, conversation });
    const { posts } = data;
    conversationIndexes.assignIndexes(posts);
    chatRegion.setData({ posts, has_earlier: data.has_earlier, has_later: data.has_later });
    if (isLive) scrollToEnd();
    statusRegion.setData(
      conversation
        ? `One conversation: ${formatCount(posts.length, "post")} shown`
        : "Click a line to read its conversation alone.",
    );
    activityChart.setData(data.activity && { ...data.activity, visibleRange: [posts[0].ts, posts.at(-1).ts] });
    graphChart.setData(data.replies.length ? buildReplyGraph(data, conversationIndexes) : null);
    conversationsRegion.setData(posts);
    topicsRegion.setData(data.topics);
    if (isFirstRefresh && posts.length) timeInput.value = formatDateTime(at ?? posts.at(-1).ts).replace(" ", "T");
    isFirstRefresh = false;
  }

  return {
    view: [
      heading.view,
      h(
        "div.columns.narrow",
        h(
          "section.card",
          h("div.toolbar", statusRegion, h("form.row", { onsubmit }, timeInput, h("button", "Go"), latestButton)),
          chatRegion,
          activityChart,
        ),
        h(
          "div.stack",
          renderCard("Who talks with whom", graphChart, conversationsRegion),
          renderCard("Topics in these posts", topicsRegion),
        ),
      ),
    ],
    refresh,
    onMounted() {
      const highlightedLine = chatRegion.querySelector(".highlighted");
      if (highlightedLine) chatRegion.scrollTo(0, highlightedLine.offsetTop - chatRegion.clientHeight / 2);
      else if (at) chatRegion.scrollTo(0, (chatRegion.scrollHeight - chatRegion.clientHeight) / 2);
      else if (!after) scrollToEnd();
    },
  };
}

function renderChatPage({ posts, has_earlier, has_later }, conversationIndexes, getPageHref, highlightedId) {
  if (!posts.length) return renderEmptyState("There are no posts here.");
  return [
    has_earlier && h("a.pagination-link", { href: getPageHref({ before: posts[0].id }) }, "↑ Earlier posts"),
    renderChatLines(posts, conversationIndexes, (post) => post.id === highlightedId),
    has_later && h("a.pagination-link", { href: getPageHref({ after: posts.at(-1).id }) }, "↓ Later posts"),
  ];
}

/** Build the graph of `replies`. A user's group is the conversation of their last of `posts`. */
function buildReplyGraph({ posts, replies }, conversationIndexes) {
  const users = new Set([...new Set(replies.flatMap((reply) => reply.slice(0, 2)))].slice(0, MAX_GRAPH_NODES));
  const lastPostsByUser = new Map(posts.filter((post) => users.has(post.user)).map((post) => [post.user, post]));
  const nodes = [...lastPostsByUser.values()]
    .map((post) => ({
      user: post.user,
      label: post.name ?? post.user,
      groupIndex: conversationIndexes.get(post.conversation),
    }))
    .sort((left, right) => left.groupIndex - right.groupIndex || left.user.localeCompare(right.user));
  return { nodes, edges: replies.map(([source, target, count]) => [source, target, count / replies[0][2]]) };
}

function renderConversationList(posts, conversationIndexes) {
  const renderItem = (conversationPosts) => {
    const participants = [...new Set(conversationPosts.map((post) => post.name ?? post.user))];
    const lastPost = conversationPosts.at(-1);
    const row = h(
      "span.row.nowrap",
      renderConversationLink(lastPost, conversationIndexes.get(lastPost.conversation)),
      h("bdi.truncated", participants.join(", ")),
      h("span.note.push-right", formatCount(conversationPosts.length, "post")),
    );
    return participants.length > 1 ? [h("li", row)] : [];
  };
  const conversations = [...Map.groupBy(posts, (post) => post.conversation).values()].sort(
    (left, right) => right.length - left.length,
  );
  const items = conversations.flatMap(renderItem);
  if (!items.length) return renderEmptyState("Nobody answers anybody in these posts.");
  const omittedCount = items.length - MAX_LISTED_CONVERSATIONS;
  return [
    h("ul.posts", items.slice(0, MAX_LISTED_CONVERSATIONS)),
    omittedCount > 0 && renderNote(`and ${formatCount(omittedCount, "smaller conversation")}`),
  ];
}
