// Says why the page would stay blank. This is a classic script because a browser asks for those
// with no Origin header, so it arrives even where the server refuses the page's modules.

addEventListener(
  "error",
  async ({ target }) => {
    if (target.type !== "module") return;
    // A POST carries the Origin header, as the request for a module does.
    const answer = await fetch(target.src, { method: "POST" }).catch(() => null);
    const lines =
      answer?.status === 403
        ? [
            ["h1", "The server does not know this address as its own"],
            ["p", "A proxy has changed the Host header. Give the server this setting:"],
            ["pre", `http: {cors_origins: ["${location.origin}"]}`],
            ["p", "Or let the proxy pass the header on. In nginx, that is:"],
            ["pre", "proxy_set_header Host $http_host;"],
            ["p", "The server then needs the name:"],
            ["pre", `http: {allowed_hosts: ["${location.hostname}"]}`],
          ]
        : [
            ["h1", "The page's scripts did not load"],
            ["p", "Reload it. Behind a proxy's prefix, end the address with a slash."],
          ];
    const make = (tag, members) => Object.assign(document.createElement(tag), members);
    const card = make("div", { className: "card sign-in", role: "alert" });
    card.append(...lines.map(([tag, textContent]) => make(tag, { textContent })));
    document.getElementById("main").replaceChildren(card);
  },
  { capture: true },
);
