// The form that gets a token: from the service's issuer if it has one, or pasted.

import { Problem, setToken } from "../service/api.js";
import { issuerOf, leaveFor } from "../service/issuer.js";
import { button, fill, h, uniqueId } from "./dom.js";
import { sentence } from "./format.js";

/**
 * Resolves once a person has pasted a token, which is then the one in use. `refusal` is the
 * server's 401, and `setback` says why the last attempt failed, if there was one.
 */
export async function askForToken(place, refusal, setback) {
  const issuer = await issuerOf(refusal);
  const fault = h("p.fault", { role: "alert" }, setback && sentence(setback.detail));
  const input = h("input", {
    id: uniqueId(),
    type: "password",
    autocomplete: "off",
    required: true,
  });
  const field = h("div", h("label", { for: input.id }, "Token"), input);
  const pasting = h("form.stack", field, h(issuer ? "button" : "button.primary", "Sign in"));
  const about = issuer ? "Your sign-in is" : "Its operator can make you one. It is";
  fill(
    place,
    h(
      "div.card.sign-in",
      h("h1", issuer ? "Sign in to this service" : "This service needs a token"),
      h("p.muted", `${about} kept in this tab until you close it.`),
      fault,
      issuer && [issuerButton(issuer, fault), h("p.note.divider", "or paste an access token")],
      pasting,
    ),
  );
  place.querySelector(issuer ? "button" : "input").focus();
  return new Promise((resolve) => {
    pasting.addEventListener("submit", (event) => {
      event.preventDefault();
      const text = input.value.trim().replace(/^Bearer\s+/i, "");
      if (!/^[\x20-\x7e]+$/.test(text)) {
        fill(fault, "A token has only ASCII letters, digits and signs. Paste it again.");
        return;
      }
      setToken(text);
      resolve();
    });
  });
}

function issuerButton(issuer, fault) {
  function explain(error) {
    if (!(error instanceof Problem)) throw error;
    fill(fault, [error.detail, error.remedy].filter(Boolean).map(sentence).join(" "));
  }
  const label = `Continue at ${new URL(issuer.url).host}`;
  return button(label, () => leaveFor(issuer).catch(explain), "button.primary");
}
