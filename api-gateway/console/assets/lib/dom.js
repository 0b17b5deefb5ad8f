// Every element is made here, and a string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | number | null | undefined | false | Child[]} Child */

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}

/** Replaces an element's children. @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return element;
}

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) {
      element.addEventListener(name.slice(2), value);
    } else if (isPresent(value)) {
      element.setAttribute(name, value === true ? "" : value);
    }
  }
  return fill(element, children);
}

/**
 * h("a.quiet", {href, onclick}, "text"): a tag with its classes, attributes and children.
 * @param {Child[]} children
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const className = classes.length > 0 && classes.join(" ");
  return build(document.createElement(tag), { class: className, ...attributes }, children);
}

export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function describeControl(element) {
  const row = element.closest("[data-key]")?.dataset.key;
  return [row, element.tagName, element.ariaLabel, element.textContent].join("\n");
}

/** As `fill`, but the keyboard's focus and the tables' scrolling stay where they were. */
export function refill(element, ...children) {
  const focused = element.contains(document.activeElement) && describeControl(document.activeElement);
  const scrollers = () => [...element.querySelectorAll(".scroller")];
  const offsets = scrollers().map((scroller) => scroller.scrollLeft);
  fill(element, children);
  scrollers().forEach((scroller, index) => scroller.scrollTo(offsets[index] ?? 0, 0));
  if (focused) {
    const controls = [...element.querySelectorAll("a, button, [tabindex]")];
    controls.find((control) => describeControl(control) === focused)?.focus({ preventScroll: true });
  }
}

let lastId = 0;

export function uniqueId() {
  return `id-${++lastId}`;
}
