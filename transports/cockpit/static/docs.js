// Swagger UI, on the service's OpenAPI document and with the cockpit's token.

import { problemView } from "./results/problem.js";
import { authorization, BASE } from "./service/api.js";
import { fill, h } from "./ui/dom.js";
import { getSignedIn, offerSignOut, signOut } from "./ui/sign-in.js";
import { keepAccessible } from "./ui/swagger-repairs.js";

const main = document.getElementById("main");
// Swagger UI prints the token that it holds, so it holds this, and requests get the real one.
const PLACEHOLDER = "$TOKEN";
const LOGOUT_SIGNS_OUT = { statePlugins: { auth: { wrapActions: { logout: () => signOut } } } };

function withToken(request) {
  if (request.url.startsWith(BASE)) request.headers = { ...request.headers, ...authorization() };
  return request;
}

async function start() {
  const openapi = await getSignedIn("openapi.json", main);
  const domNode = h("div.swagger");
  fill(document.getElementById("name"), openapi.info.title);
  fill(main, domNode);
  keepAccessible(domNode);
  const schemes = Object.keys(openapi.components?.securitySchemes ?? {});
  if (schemes.length) offerSignOut();
  const swagger = SwaggerUIBundle({
    domNode,
    plugins: [() => LOGOUT_SIGNS_OUT],
    onComplete: () => schemes.forEach((name) => swagger.preauthorizeApiKey(name, PLACEHOLDER)),
    // Only the browser knows the prefix that a proxy has put the service under.
    spec: { ...openapi, servers: [{ url: BASE.slice(0, -1) }] },
    requestInterceptor: withToken,
    // Its curl line would otherwise show the token.
    showMutatedRequest: false,
    validatorUrl: null,
    deepLinking: true,
    defaultModelsExpandDepth: 0,
  });
}

start().catch((error) => {
  if (error.detail === undefined) throw error;
  fill(main, problemView(error));
});
