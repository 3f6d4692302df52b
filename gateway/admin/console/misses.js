// Why prompts missed the cache, and what another cache would have done, from /v1/report.

import { colourOf } from "./charts.js";
import { byId, element, meter, patch, quiet, setText } from "./dom.js";
import { count, counted, dollars, percent } from "./format.js";
import { linkTo } from "./search.js";

let graph = null;

const priceOf = ({ estimated_usd_micros: micros }) => (micros === undefined ? "" : dollars(micros));

function rowOf(cause, all) {
  const share = cause.tokens / Math.max(all, 1);
  return element(
    "tr",
    {},
    element("td", {}, element("b", {}, cause.cause), quiet(`Tokens that ${cause.meaning}`)),
    element("td", { "data-label": "Share" }, meter(share, "warm", percent(share))),
    element("td", { "data-label": "Tokens", class: "number" }, count(cause.tokens)),
    element("td", { "data-label": "Extra cost", class: "number" }, priceOf(cause)),
  );
}

function itemOf(edit) {
  const sums = [
    `${counted(edit.tokens, "token")} in ${counted(edit.calls, "call")}`,
    priceOf(edit),
  ];
  return element(
    "li",
    {},
    element("b", {}, `${sums.filter(Boolean).join(", ")}. `),
    `${edit.advice} For example, `,
    linkTo(edit.rid, edit.client_rid),
  );
}

function showCurve(curve) {
  byId("curve-box").hidden = curve.length === 0;
  if (curve.length === 0) {
    return;
  }
  const rows = curve.map(({ scale, hit_rate }) => [scale, hit_rate]);
  const doublings = curve.filter(({ scale }) => Number.isInteger(Math.log2(scale)));
  const options = {
    labels: ["cache", "hit rate"],
    colors: [colourOf("blue")],
    gridLineColor: colourOf("line"),
    axisLineColor: colourOf("line"),
    drawPoints: true,
    pointSize: 2,
    strokeWidth: 1.5,
    xRangePad: 12,
    valueRange: [0, 1.05],
    interactionModel: {},
    axes: {
      x: {
        logscale: true,
        ticker: () => doublings.map(({ scale }) => ({ v: scale, label: `${scale}×` })),
      },
      y: { axisLabelFormatter: (share) => percent(share), axisLabelWidth: 40, pixelsPerLabel: 28 },
    },
  };
  if (graph) {
    graph.updateOptions({ file: rows, ...options });
  } else {
    graph = new Dygraph(byId("curve"), rows, options);
  }
  patch(
    byId("curve-values"),
    doublings.map(({ scale, hit_rate }) =>
      element(
        "li",
        {},
        `${scale === 1 ? "today" : `${scale}×`} `,
        element("b", {}, percent(hit_rate)),
      ),
    ),
  );
}

export function showMisses({ input_tokens, believed_tokens, tokens, causes, edits, curve, bills }) {
  byId("no-misses").hidden = tokens > 0;
  byId("miss-table").hidden = tokens === 0;
  const belief =
    believed_tokens > 0 ? `; ${percent(believed_tokens / tokens)} of that is a belief` : "";
  setText(
    "miss-share",
    tokens > 0 ? `${percent(tokens / input_tokens)} of prompt tokens${belief}` : "",
  );
  patch(
    byId("miss-causes"),
    causes.map((cause) => rowOf(cause, tokens)),
  );
  byId("edits-box").hidden = edits.length === 0;
  // A link must not move away from under the keyboard.
  if (!byId("edits").contains(document.activeElement)) {
    patch(byId("edits"), edits.map(itemOf));
  }
  showCurve(curve);
  byId("no-sizing").hidden = curve.length + bills.length > 0;
  byId("bills-box").hidden = bills.length === 0;
  patch(
    byId("bills"),
    bills.map((bill) =>
      element("div", {}, element("dt", {}, bill.meaning), element("dd", {}, priceOf(bill))),
    ),
  );
}
