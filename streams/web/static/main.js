// Mounts the page that the URL fragment names, and polls for its updates.
//
// A page factory takes the route's parameters. It returns a `view`, and optionally `refresh`, which
// fetches and renders data, and `onMounted`.

import { ApiError, getJson } from "./api.js";
import { redrawCharts, releaseCharts } from "./charts/chart.js";
import { setChildren } from "./dom.js";
import { initLayout, isPaused, setErrorMessage, updateLayout } from "./layout.js";
import { createAlertsPage } from "./pages/alerts.js";
import { createInterestsPage } from "./pages/interests.js";
import { createNotFoundPage, createSignInPage, createWelcomePage } from "./pages/notices.js";
import { createOverviewPage } from "./pages/overview.js";
import { createRoomPage } from "./pages/room.js";
import { createSearchPage } from "./pages/search.js";
import { createSpammersPage } from "./pages/spammers.js";
import { createTimingPage } from "./pages/timing.js";
import { createTopicsPage } from "./pages/topics.js";
import { createUserPage } from "./pages/user.js";
import { getCurrentRoute, scope } from "./route.js";

const PAGE_FACTORIES = new Map([
  ["overview", createOverviewPage],
  ["room", createRoomPage],
  ["timing", createTimingPage],
  ["alerts", createAlertsPage],
  ["user", createUserPage],
  ["interests", createInterestsPage],
  ["topics", createTopicsPage],
  ["spammers", createSpammersPage],
  ["search", createSearchPage],
]);
const REFRESH_INTERVAL_MS = 1500;

const mainElement = document.querySelector("main");
// Increments on each navigation, so that a late response for an earlier page is discarded.
let latestNavigationId = 0;

/** Load the current route's page, and refresh it until the next navigation. */
async function handleNavigation() {
  const navigationId = ++latestNavigationId;
  const isCurrent = () => navigationId === latestNavigationId;
  const { pageName, parameters } = getCurrentRoute();
  let page;
  mainElement.setAttribute("aria-busy", "true");
  do {
    try {
      if (!page) page = await loadPage(pageName, parameters, isCurrent);
      else if (!document.hidden && !isPaused()) await page.refresh?.();
      setErrorMessage(null);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (!isCurrent()) return;
      if (error.status === 401) return mountPage(createSignInPage(handleNavigation));
      if (error.status === 400 || error.status === 404) return mountPage(createNotFoundPage(error.message));
      setErrorMessage(error.message);
    }
    await new Promise((resolve) => setTimeout(resolve, REFRESH_INTERVAL_MS));
  } while (isCurrent());
}

/** Create, refresh, mount and return the page `pageName`. Return nothing if the store is empty. */
async function loadPage(pageName, parameters, isCurrent) {
  const { communities } = await getJson("communities");
  if (!isCurrent()) return null;
  scope.community = parameters.community ?? scope.community ?? communities[0]?.name;
  updateLayout(pageName, communities);
  if (!communities.length) return mountPage(createWelcomePage());
  const page = PAGE_FACTORIES.get(pageName)?.(parameters) ?? createNotFoundPage("There is no such page.");
  await page.refresh?.();
  if (isCurrent()) mountPage(page);
  return page;
}

function mountPage(page) {
  const hadFocus = mainElement.contains(document.activeElement);
  releaseCharts();
  setChildren(mainElement, page.view);
  mainElement.removeAttribute("aria-busy");
  if (hadFocus) mainElement.focus({ preventScroll: true });
  scrollTo(0, 0);
  // A chart has no size until it is attached to the document.
  redrawCharts();
  page.onMounted?.();
}

initLayout();
addEventListener("hashchange", handleNavigation);
handleNavigation();
