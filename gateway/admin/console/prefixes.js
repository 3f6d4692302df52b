// The hot prefixes, and where each is warm.

import { byId, dot, element, patch, quiet } from "./dom.js";
import { count } from "./format.js";

const HASH_DIGITS = 12;
const MOST_NAMES = 8;

function placesOf({ warm_at }) {
  const more = warm_at.length - MOST_NAMES;
  const places = warm_at.slice(0, MOST_NAMES).map((name) => dot("warm", name));
  const items = [...places, ...(more > 0 ? [`and ${count(more)} more`] : [])];
  return items.length > 0
    ? element("ul", { class: "chips" }, ...items.map((item) => element("li", {}, item)))
    : quiet("nowhere");
}

function rowOf(prefix) {
  return element(
    "tr",
    {},
    element(
      "td",
      {},
      element("code", { title: prefix.prefix }, prefix.prefix.slice(0, HASH_DIGITS)),
    ),
    element("td", {}, prefix.route),
    element("td", { class: "number" }, count(prefix.tokens)),
    element("td", { class: "number" }, count(prefix.heat)),
    element("td", {}, placesOf(prefix)),
  );
}

export function showPrefixes({ prefixes }) {
  byId("no-prefixes").hidden = prefixes.length > 0;
  byId("prefix-table").hidden = prefixes.length === 0;
  patch(byId("prefixes"), prefixes.map(rowOf));
}
