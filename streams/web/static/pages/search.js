// The search page: rooms, users and posts. Each request scans a range of the log, newest first.

import { ApiError, getJson } from "../api.js";
import { renderPostList } from "../chat.js";
import {
  renderCard,
  renderChips,
  renderEmptyState,
  renderHeading,
  renderNote,
  renderRoomLink,
  renderUserLink,
  showToast,
} from "../components.js";
import { createRegion, h } from "../dom.js";
import { formatCount, formatDateTime } from "../format.js";
import { scope } from "../route.js";

// A search continues automatically until it reaches either limit.
const TARGET_POST_COUNT = 30;
const MAX_REQUESTS = 40;

export function createSearchPage({ q: query = "" }) {
  const posts = [];
  const namesRegion = createRegion("div.stack", ({ rooms, users }) => [
    rooms.length > 0 && renderCard("Rooms", renderChips(rooms.map((room) => renderRoomLink(room)))),
    users.length > 0 && renderCard("Users", renderChips(users.map((user) => renderUserLink(user)))),
  ]);
  const postsRegion = createRegion("div", () => renderPostList(posts, query.trim().split(/\s+/)));
  const statusRegion = createRegion("div", ({ cursor, reached, isBusy }) => {
    if (!cursor)
      return posts.length
        ? renderNote(`${formatCount(posts.length, "post")}. That is all of them.`)
        : renderEmptyState("No post holds all of these words.");
    const button = h(
      "button",
      { onclick: () => continueSearch({ cursor, reached }), disabled: isBusy },
      isBusy ? "Searching…" : "Search further back",
    );
    return h(
      "p.row",
      h("span.note", `${formatCount(posts.length, "post")}, back to ${formatDateTime(reached)}.`),
      button,
    );
  });
  let firstResult;

  async function fetchResults(cursor) {
    const data = await getJson("search", { ...scope, q: query, cursor });
    posts.push(...data.posts);
    postsRegion.setData(posts.length);
    statusRegion.setData({ cursor: data.cursor, reached: data.reached, isBusy: true });
    return data;
  }

  async function continueSearch(lastResult, targetCount = posts.length + TARGET_POST_COUNT) {
    try {
      for (
        let requestCount = 0;
        lastResult.cursor && posts.length < targetCount && requestCount < MAX_REQUESTS && postsRegion.isConnected;
        requestCount += 1
      ) {
        lastResult = await fetchResults(lastResult.cursor);
      }
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      showToast(`The search stopped: ${error.message}`);
    }
    statusRegion.setData({ cursor: lastResult.cursor, reached: lastResult.reached, isBusy: false });
  }

  return {
    view: [
      renderHeading(`Search: ${query}`),
      h("div.stack", namesRegion, renderCard("Posts", postsRegion, statusRegion)),
    ],
    async refresh() {
      firstResult ??= await fetchResults();
      namesRegion.setData(firstResult);
    },
    onMounted: () => continueSearch(firstResult, TARGET_POST_COUNT),
  };
}
