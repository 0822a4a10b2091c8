// Renders posts. Each conversation is identified by a letter as well as a color.

import { renderRoomLink, renderUserLink } from "./components.js";
import { h } from "./dom.js";
import { formatDate, formatDateTime, formatTime } from "./format.js";
import { buildHref } from "./route.js";

export const PALETTE_SIZE = 10;
const LETTERS = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"];

export const getColor = (index) => `var(--color-${index % PALETTE_SIZE})`;
export const getLetterLabel = (index) =>
  (LETTERS[Math.floor(index / LETTERS.length) - 1] ?? "") + LETTERS[index % LETTERS.length];

/** Maps each displayed conversation to a stable index, which selects its color and letter. */
export class ConversationIndexes extends Map {
  /** Release the conversations absent from `posts`, and give each new one the lowest free index. */
  assignIndexes(posts) {
    // The latest posts are in the viewport, so they get the first colors, which differ most.
    const conversations = new Set(posts.map((post) => post.conversation).reverse());
    for (const conversation of this.keys()) if (!conversations.has(conversation)) this.delete(conversation);
    for (const conversation of conversations)
      if (!this.has(conversation)) this.set(conversation, this.#findFreeIndex());
    return this;
  }

  #findFreeIndex() {
    const usedIndexes = new Set(this.values());
    let index = 0;
    while (usedIndexes.has(index)) index += 1;
    return index;
  }
}

export function renderConversationLink(post, index) {
  const href = buildHref("room", { room: post.room, conversation: post.conversation, around: post.id });
  const label = `Read conversation ${getLetterLabel(index)} alone`;
  return h(
    "a.color-label",
    { href, title: label, "aria-label": label, "--color": getColor(index) },
    getLetterLabel(index),
  );
}

/** Render `posts` as chat lines. A click on a line filters the room by its conversation. */
export function renderChatLines(posts, conversationIndexes, isHighlighted = () => false) {
  const renderLine = (post, postIndex) => {
    const previous = posts[postIndex - 1];
    const conversationIndex = conversationIndexes.get(post.conversation);
    const link = renderConversationLink(post, conversationIndex);
    const onclick = (event) => !event.target.closest("a") && getSelection().isCollapsed && link.click();
    const title = post.title === previous?.title ? null : post.title;
    const isNewDay = !previous || formatDate(post.ts) !== formatDate(previous.ts);
    return [
      isNewDay && h("li.day", formatDate(post.ts)),
      h(
        isHighlighted(post) ? "li.post.highlighted" : "li.post",
        { "--color": getColor(conversationIndex), onclick },
        h("time", formatTime(post.ts)),
        link,
        renderUserLink(post.user, post.name ?? post.user),
        renderPostBody({ ...post, title }),
      ),
    ];
  };
  return h("ol.chat", posts.map(renderLine));
}

/** Render `posts` of any rooms, each linked to its context, with `searchWords` highlighted. */
export function renderPostList(posts, searchWords = []) {
  const renderItem = (post) =>
    h(
      "li",
      h(
        "span.row",
        renderUserLink(post.user, post.name ?? post.user),
        renderRoomLink(post.room, { around: post.id }),
        h("a.note", { href: buildHref("room", { room: post.room, around: post.id }) }, formatDateTime(post.ts)),
      ),
      renderPostBody(post, searchWords),
    );
  return h("ol.posts", posts.map(renderItem));
}

function renderPostBody(post, searchWords = []) {
  const text = post.text
    ? highlightWords(post.action ? `* ${post.text}` : post.text, searchWords)
    : !post.title && h("i.note", "no text");
  const tags = (post.tags ?? []).map((tag) => h("span.badge", highlightWords(tag, searchWords)));
  return h(
    "div.text",
    { dir: "auto" },
    post.title && h("b.title", highlightWords(post.title, searchWords)),
    text,
    tags,
  );
}

function highlightWords(text, words) {
  if (!words.length) return text;
  const pattern = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  return text
    .split(new RegExp(`(${pattern})`, "iu"))
    .map((segment, index) => (index % 2 ? h("mark", segment) : segment));
}
