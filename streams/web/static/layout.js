// The layout that all pages share: navigation, search, theme, pausing and keyboard shortcuts.

import { clearToken, getToken } from "./api.js";
import { redrawCharts } from "./charts/chart.js";
import { h, setChildren } from "./dom.js";
import { buildHref, getCurrentRoute, navigateTo, scope } from "./route.js";

const TABS = Object.entries({
  overview: "Overview",
  room: "Rooms",
  alerts: "Alerts",
  interests: "Interests",
  topics: "Topics",
  spammers: "Spammers",
});
const THEME_KEY = "hubbub-theme";

const getElement = (id) => document.getElementById(id);
const searchInput = getElement("search").elements.q;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let paused = false;

export const isPaused = () => paused;

export function initLayout() {
  setTheme(localStorage.getItem(THEME_KEY) ?? "");
  getElement("skip").onclick = () => document.querySelector("main").focus();
  getElement("theme").onclick = toggleTheme;
  getElement("live").onclick = togglePause;
  getElement("community").onchange = (event) => navigateTo("overview", { community: event.target.value });
  getElement("search").onsubmit = (event) => {
    event.preventDefault();
    navigateTo("search", { q: searchInput.value });
  };
  getElement("sign-out").onclick = () => {
    clearToken();
    location.reload();
  };
  addEventListener("keydown", handleKeydown);
  addEventListener("resize", redrawCharts);
  prefersDark.addEventListener("change", redrawCharts);
}

export function updateLayout(pageName, communities) {
  const activeTab = pageName === "timing" ? "room" : pageName;
  setChildren(
    getElement("pages"),
    TABS.map(([name, label]) => h("a", { href: buildHref(name), "aria-current": name === activeTab && "page" }, label)),
  );
  setChildren(
    getElement("community"),
    communities.map(({ name }) => h("option", { value: name, selected: name === scope.community }, name)),
  );
  getElement("community").hidden = communities.length < 2;
  getElement("sign-out").hidden = !getToken();
  if (document.activeElement !== searchInput) searchInput.value = getCurrentRoute().parameters.q ?? "";
}

/** Show `message` in the error banner, or hide the banner if it is empty. Update the live button. */
export function setErrorMessage(message) {
  getElement("error-banner").hidden = !message;
  getElement("error-banner").textContent = message;
  getElement("live").textContent = message ? "Offline" : paused ? "Paused" : "Live";
  getElement("live").classList.toggle("stopped", Boolean(message) || paused);
}

function togglePause() {
  paused = !paused;
  setErrorMessage(getElement("error-banner").textContent);
}

function setTheme(theme) {
  document.documentElement.style.colorScheme = theme;
  redrawCharts();
}

function toggleTheme() {
  const currentTheme = document.documentElement.style.colorScheme;
  const theme = (currentTheme ? currentTheme === "dark" : prefersDark.matches) ? "light" : "dark";
  localStorage.setItem(THEME_KEY, theme);
  setTheme(theme);
}

function handleKeydown(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select, textarea")) return;
  const tab = /^\d$/.test(event.key) && TABS[event.key - 1];
  const action = tab
    ? () => navigateTo(tab[0])
    : { "/": () => searchInput.focus(), p: togglePause, t: toggleTheme }[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
}
