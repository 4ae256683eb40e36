// Elements from values. A string child becomes a text node, so nothing is ever parsed as HTML.

/** `h("a.card", {href, onclick}, ...children)`. Null and false attributes and children vanish. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The policy forbids the style attribute, but not the style object.
    else if (name === "style") Object.assign(element.style, value);
    else if (name === "class") element.classList.add(value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) element.append(child);
  }
  return element;
}

let lastId = 0;

export function uniqueId() {
  lastId += 1;
  return `element-${lastId}`;
}

export function button(label, onclick, selector = "button") {
  return h(selector, { type: "button", onclick }, label);
}

/** A `details` whose content is built when it first opens. */
export function disclosure(summary, build) {
  const details = h("details", h("summary", summary));
  details.addEventListener("toggle", () => details.append(build()), { once: true });
  return details;
}

/** A box that scrolls sideways, which a keyboard can reach. */
export function scroller(label, content) {
  return h("div.scroller", { tabindex: 0, role: "group", "aria-label": label }, content);
}
