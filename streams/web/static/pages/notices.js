// Fallback pages, for an empty store, an invalid link and a missing token.

import { clearToken, getToken, setToken } from "../api.js";
import { renderHeading, renderNote } from "../components.js";
import { h } from "../dom.js";
import { buildHref } from "../route.js";

const createNoticePage = (title, ...children) => ({ view: h("section.card.notice", renderHeading(title), children) });

export function createWelcomePage() {
  return createNoticePage(
    "Waiting for the first event",
    h("p", "This page fills as soon as one arrives. A first start takes longer, while the models compile."),
    h("p", "To watch a room, name it when you start hubbub. To look at an old log, replay it first."),
    h("pre", "hubbub serve ircs://irc.example.net/tea\nhubbub replay tea.log && hubbub serve"),
  );
}

export function createNotFoundPage(message) {
  return createNoticePage(
    "Nothing here",
    h("p", message),
    h("a", { href: buildHref("overview") }, "Go to the overview"),
  );
}

export function createSignInPage(onTokenSet) {
  const wasRejected = Boolean(getToken());
  clearToken();
  const tokenInput = h("input", {
    type: "password",
    required: true,
    pattern: "[ -~]+",
    autocomplete: "current-password",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    setToken(tokenInput.value.trim());
    onTokenSet();
  };
  const page = createNoticePage(
    "Sign in",
    wasRejected && h("p.error", { role: "alert" }, "That token was refused."),
    h("form.row", { onsubmit }, h("label.row", "Token", tokenInput), h("button.primary", "Sign in")),
    renderNote("It is the value of HUBBUB_TOKEN where hubbub runs. This browser keeps it until you sign out."),
  );
  return { ...page, onMounted: () => tokenInput.focus() };
}
