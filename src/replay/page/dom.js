// Making elements. Text only ever becomes a text node, so a scenario cannot bring markup.

/** @typedef {Record<string, string | number | boolean>} Attributes */

/**
 * @param {Element} element
 * @param {Attributes} attributes
 */
export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
export function html(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  setAttributes(element, attributes);
  element.append(...children);
  return element;
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 * @returns {SVGElement}
 */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(element, attributes);
  element.append(...children);
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Makes a drawn shape work as a button, for the keyboard too.
 * @param {SVGElement} shape
 * @param {() => void} press
 */
export function pressable(shape, press) {
  setAttributes(shape, { role: "button", tabindex: 0 });
  shape.onclick = press;
  shape.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    press();
  };
  return shape;
}

/**
 * Leaves text that is already right alone, so that a screen reader does not say it again.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * A sentence, with what it has in backticks as code.
 * @param {string} text
 */
export function prose(text) {
  const parts = text.split(/`([^`]+)`/);
  return html("span", {}, ...parts.map((part, place) => (place % 2 ? html("code", {}, part) : part)));
}

/**
 * Scrolls a list, and not the page, until an item is in sight.
 * @param {HTMLElement} list
 * @param {HTMLElement} item
 */
export function reveal(list, item) {
  const lowest = item.offsetTop + item.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), item.offsetTop);
}

/**
 * @param {string} text
 * @param {number} most
 */
export function clip(text, most) {
  return text.length > most ? `${text.slice(0, Math.max(most - 1, 1))}…` : text;
}
