// A file in a result: its name and size, a download, and a preview where a browser has one.

import { longText } from "../results/text.js";
import { dataUrl } from "../service/files.js";
import { h } from "../ui/dom.js";
import { size } from "../ui/format.js";
import { downloadButton } from "../ui/widgets.js";

const LARGEST_PREVIEW = 20e6;

export function fileView(file) {
  const about = h("span.note", [file.type, size(file.size)].filter(Boolean).join(" · "));
  const name = h("span.row", h("strong.name", file.name), about);
  // Without its own type, no browser would run it as a page.
  const download = downloadButton(file.name, file, "Download", "application/octet-stream");
  const element = h("figure.file", h("figcaption.row.apart", name, download));
  if (file.size > 0 && file.size <= LARGEST_PREVIEW)
    preview(file).then((content) => content && element.append(content));
  return element;
}

/** A `data:` address has no origin, so a script in an SVG could not act as this page. */
async function preview(file) {
  const onerror = ({ target }) => target.replaceWith(h("p.note", "This browser cannot show it."));
  if (file.type.startsWith("image/"))
    return h("img", { src: await dataUrl(file), alt: file.name, onerror });
  const [kind] = file.type.match(/^(audio|video)(?=\/)/) ?? [];
  if (kind) {
    const player = { controls: true, "aria-label": file.name, onerror };
    return h(kind, { src: await dataUrl(file), ...player });
  }
  return /^text\/|[/+](json|xml|yaml)\b/.test(file.type) && longText(await file.text());
}
