// Signing in and out. All pages of a tab share one sign-in.

import { authorization, get, Problem, refreshToken, setToken } from "../service/api.js";
import { comeBack, isBackFromIssuer } from "../service/issuer.js";
import { forgetKept } from "../service/kept.js";
import { fill } from "./dom.js";
import { askForToken } from "./sign-in-form.js";

// Back and Forward can revive a page whole, with the token and the answers that it had.
addEventListener("pageshow", (event) => {
  if (event.persisted && refreshToken()) startAfresh();
});

function startAfresh() {
  forgetKept();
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
  let setback = isBackFromIssuer() ? await comeBack().catch(asSetback) : null;
  for (;;) {
    try {
      return await get(path);
    } catch (error) {
      if (error.status !== 401) throw error;
      if (authorization().Authorization) setback ??= error;
      setToken(null);
      await askForToken(place, error, setback);
      setback = null;
    }
  }
}

function asSetback(error) {
  if (error instanceof Problem) return error;
  throw error;
}
