// Builds elements. Strings always become text nodes, so corpus text is never parsed as markup.

const SVG = "http://www.w3.org/2000/svg";

/**
 * Make an element from a name such as `p.hint`, optional attributes, and children.
 * @template {Selector<HTMLElementTagNameMap>} Name
 * @param {Name} name
 * @param {Attributes | Content} [first]
 * @param {...Content} children
 */
export function h(name, first, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  populate(element, classes, first, children);
  return /** @type {ElementOf<HTMLElementTagNameMap, Name>} */ (element);
}

/**
 * Like `h`, for SVG elements.
 * @param {Selector<SVGElementTagNameMap>} name
 * @param {Attributes<SvgAttribute> | Content} [first]
 * @param {...Content} children
 */
export function svg(name, first, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElementNS(SVG, tag);
  populate(element, classes, first, children);
  return element;
}

/**
 * Replace an element's children. Focus returns to the child with the same `data-focus`.
 * @template {HTMLElement} E
 * @param {E} element
 * @param {...Content} children
 */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  element.replaceChildren(...nodes(children));
  if (focused instanceof HTMLElement && focused !== document.activeElement) {
    const replacement = findAll(element, "[data-focus]").find(
      (other) => other.dataset.focus === focused.dataset.focus,
    );
    focus(focused.isConnected ? focused : (replacement ?? element));
  }
  return element;
}

/**
 * Focus an element, even one that is not normally focusable, without scrolling to it.
 * @param {HTMLElement} element
 */
export function focus(element) {
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

/**
 * Return a value that the caller knows to be present, and throw if it is not.
 * @template T
 * @param {T | null | undefined} value
 * @returns {T}
 */
export function defined(value) {
  if (value === null || value === undefined)
    throw new TypeError(`A value is unexpectedly ${value}.`);
  return value;
}

/**
 * An element of index.html.
 * @param {string} id
 */
export const byId = (id) => defined(document.getElementById(id));

/**
 * `querySelector`, for selectors that match only HTML elements.
 * @param {ParentNode} parent
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
export const find = (parent, selector) => parent.querySelector(selector);

/**
 * @param {ParentNode} parent
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
export const findAll = (parent, selector) => Array.from(parent.querySelectorAll(selector));

/**
 * The element that received a key press or a click.
 * @param {UIEvent} event
 */
export const targetOf = (event) => /** @type {HTMLElement} */ (event.target);

export const randomId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");

/**
 * @param {Attributes<never> | Content} value
 * @returns {value is Attributes<never>}
 */
const isAttributes = (value) => value?.constructor === Object;

/**
 * @param {HTMLElement | SVGElement} element
 * @param {string[]} classes
 * @param {Attributes<never> | Content} first
 * @param {Content[]} children
 */
function populate(element, classes, first, children) {
  /** @type {Record<string, any>} The type of each value follows from its name; `h` checks that. */
  const attributes = isAttributes(first) ? first : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "classes") classes.push(...Object.keys(value).filter((key) => value[key]));
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name.startsWith("aria-")) element.setAttribute(name, value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...nodes(isAttributes(first) ? children : [first, children]));
}

/**
 * @param {Content} content
 * @returns {(Node | string)[]}
 */
function nodes(content) {
  if (Array.isArray(content)) return content.flatMap(nodes);
  return content === null || content === undefined || content === false ? [] : [content];
}
