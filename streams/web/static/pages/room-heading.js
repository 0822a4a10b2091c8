// The heading of a room's chat and timing pages: a room selector, and tabs for the two pages.

import { ApiError, getJson } from "../api.js";
import { renderHeading } from "../components.js";
import { h, setChildren } from "../dom.js";
import { buildHref, navigateTo, scope } from "../route.js";

/** Return the heading's `view`, and `getRoom`, which resolves to `requestedRoom` or the busiest. */
export function createRoomHeading(pageName, requestedRoom) {
  const view = h("div");
  let cachedRoom;

  async function loadRoom() {
    const { rooms } = await getJson("rooms", scope);
    if (!rooms.length) throw new ApiError(404, "This community has no rooms yet.");
    const room = requestedRoom ?? rooms[0].name;
    const options = rooms.map(({ name }) => h("option", { value: name, selected: name === room }, name));
    const onchange = (event) => navigateTo(pageName, { room: event.target.value });
    const renderTab = (name, label) =>
      h("a", { href: buildHref(name, { room }), "aria-current": name === pageName && "page" }, label);
    setChildren(
      view,
      renderHeading(
        room,
        h("nav.tabs", { "aria-label": "Views of the room" }, renderTab("room", "Chat"), renderTab("timing", "Timing")),
        rooms.length > 1 && h("label.row.push-right.note", "Room", h("select", { onchange }, options)),
      ),
    );
    return room;
  }

  return { view, getRoom: async () => (cachedRoom ??= await loadRoom()) };
}
