// DOM construction. Nothing here parses HTML, so user input is always rendered as text.

/**
 * Create an element in hyperscript notation, as in `h("a.chip", { href }, name)`.
 * Null and false `children` are omitted.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) setAttributes(element, children.shift());
  setChildren(element, children);
  return element;
}

function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
}

export function setChildren(element, children) {
  element.replaceChildren(...[children].flat(Infinity).filter((child) => child != null && child !== false));
}

/**
 * Create an element whose `setData(data)` replaces its children with `render(data)`.
 * The update is skipped if `data` is unchanged, or if the element contains the text selection.
 */
export function createRegion(selector, render) {
  const element = h(selector);
  let renderedState;
  element.setData = (data) => {
    const state = JSON.stringify(data ?? null);
    if (state === renderedState || containsSelection(element)) return;
    renderedState = state;
    preserveUiState(element, () => setChildren(element, render(data)));
  };
  return element;
}

function containsSelection(element) {
  const selection = getSelection();
  return !selection.isCollapsed && element.contains(selection.anchorNode);
}

/** Call `rerender`, then restore the keyboard focus and the open `details` within `element`. */
function preserveUiState(element, rerender) {
  const getKey = (node) => node.dataset.key ?? node.getAttribute("href") ?? node.textContent;
  const queryAll = (selector) => [...element.querySelectorAll(selector)];
  const findByKey = (key) => queryAll("a, button, summary").filter((node) => getKey(node) === key);
  const focused = element.contains(document.activeElement) && document.activeElement;
  const focusedIndex = focused && findByKey(getKey(focused)).indexOf(focused);
  const openKeys = queryAll("details[open] > summary").map(getKey);
  rerender();
  for (const summary of queryAll("summary")) summary.parentNode.open = openKeys.includes(getKey(summary));
  if (focused) findByKey(getKey(focused))[focusedIndex]?.focus({ preventScroll: true });
}
