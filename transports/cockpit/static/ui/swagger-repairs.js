// Swagger UI's markup, put right for screen readers and voice control whenever it is drawn.

const REPAIRS = [
  // An operation's label would hide its summary, and its link stands inside its button.
  [".opblock-summary-control[aria-label]", (control) => control.removeAttribute("aria-label")],
  [".opblock-summary-control a[href]", (link) => link.removeAttribute("href")],
  [".servers select:not([aria-label])", (select) => (select.ariaLabel = "Server")],
];

export function keepAccessible(place) {
  function repairAll() {
    for (const [selector, repair] of REPAIRS) place.querySelectorAll(selector).forEach(repair);
  }
  new MutationObserver(repairAll).observe(place, { childList: true, subtree: true });
}
