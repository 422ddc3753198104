// Builds elements. A string always becomes a text node, so nothing from a corpus can be markup.

const SVG = "http://www.w3.org/2000/svg";

/** Make an element from a name such as `p.hint`, optional attributes, and children. */
export function h(name, ...content) {
  const [tag, ...classes] = name.split(".");
  return furnish(document.createElement(tag), classes, content);
}

export function svg(name, ...content) {
  const [tag, ...classes] = name.split(".");
  return furnish(document.createElementNS(SVG, tag), classes, content);
}

/** Replace an element's children. Focus returns to the child with the same `data-focus`. */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  element.replaceChildren(...nodes(children));
  if (focused && focused !== document.activeElement) {
    const twin = [...element.querySelectorAll("[data-focus]")].find(
      (other) => other.dataset.focus === focused.dataset.focus,
    );
    focus(focused.isConnected ? focused : (twin ?? element));
  }
  return element;
}

/** Focus anything, without scrolling to it. */
export function focus(element) {
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

export const byId = (id) => document.getElementById(id);

export const randomId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");

function furnish(element, classes, content) {
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "classes") classes.push(...Object.keys(value).filter((key) => value[key]));
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name.startsWith("aria-")) element.setAttribute(name, value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...nodes(content));
  return element;
}

function nodes(children) {
  return children.flat(Infinity).filter((child) => ![null, undefined, false].includes(child));
}
