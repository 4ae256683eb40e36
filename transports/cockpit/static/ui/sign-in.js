// Signing in and out. All pages of a tab share one sign-in.

import { authorization, get, refreshToken, setToken } from "../service/api.js";
import { fill, h, uniqueId } from "./dom.js";

// Back and Forward can revive a page whole, with the token and the answers that it had.
addEventListener("pageshow", (event) => {
  if (event.persisted && refreshToken()) startAfresh();
});

function startAfresh() {
  fill(document.body);
  location.reload();
}

export function signOut() {
  setToken(null);
  startAfresh();
}

/** Shows the masthead's button, and gives it. */
export function offerSignOut() {
  const button = document.getElementById("sign-out");
  button.hidden = false;
  button.addEventListener("click", signOut);
  return button;
}

/** `get`, which asks for a token in `place` until the server accepts one. */
export async function getSignedIn(path, place) {
  for (;;) {
    try {
      return await get(path);
    } catch (error) {
      if (error.status !== 401) throw error;
      const wasRefused = Boolean(authorization().Authorization);
      setToken(null);
      await askForToken(place, wasRefused);
    }
  }
}

/** Resolves once a person has typed a token, which is then the one in use. */
export function askForToken(place, wasRefused) {
  const id = uniqueId();
  const input = h("input", { id, type: "password", autocomplete: "off", required: true });
  const fault = h("p.fault", { role: "alert" }, wasRefused && "The token is not valid.");
  const form = h(
    "form.card.sign-in",
    h("h1", "This service needs a token"),
    h("p.muted", "Its operator can make you one. It is kept in this tab until you close it."),
    h("label", { for: id }, "Token"),
    input,
    fault,
    h("button.primary", "Sign in"),
  );
  fill(place, form);
  input.focus();
  return new Promise((resolve) => {
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const token = input.value.trim().replace(/^Bearer\s+/i, "");
      if (!/^[\x20-\x7e]+$/.test(token)) {
        fill(fault, "A token has only ASCII letters, digits and signs. Paste it again.");
        return;
      }
      setToken(token);
      resolve();
    });
  });
}
