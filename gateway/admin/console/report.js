// What pre-warming cost and saved, and calls to look at, from /v1/report.

import { byId, element, patch, setText } from "./dom.js";
import { count, counted, dollars, moment } from "./format.js";
import { linkTo } from "./search.js";

function figure(label, value) {
  return element("div", {}, element("dt", {}, label), element("dd", {}, value));
}

function tokens(amount, estimatedMicros) {
  const price = estimatedMicros === undefined ? "" : `, about ${dollars(estimatedMicros)}`;
  return counted(amount, "token") + price;
}

function showCalls(id, noneId, calls, contentOf) {
  byId(noneId).hidden = calls.length > 0;
  // A link must not move away from under the keyboard.
  if (!byId(id).contains(document.activeElement)) {
    patch(
      byId(id),
      calls.map((call) => element("li", {}, ...contentOf(call))),
    );
  }
}

export function showReport({ since_us, behind, total, last_held, last_not_ok }) {
  const { calls, prewarms, savings } = total;
  const since = since_us === undefined ? "" : `since ${moment(since_us)}`;
  setText("savings-since", behind ? `${since}, still reading` : since);
  patch(byId("savings"), [
    figure("Calls held", count(calls.waits.prefix_held?.calls ?? 0)),
    figure("Pre-warms sent", count(prewarms.count)),
    figure(
      "They cost",
      tokens(savings.tokens - savings.net_tokens, prewarms.cost.estimated_usd_micros),
    ),
    figure("Holding saved", tokens(savings.tokens, savings.estimated_usd_micros)),
    figure("Net saving", tokens(savings.net_tokens, savings.net_estimated_usd_micros)),
  ]);
  const unknown = `Left out for lack of usage: ${counted(savings.unknown, "wait")} and ${counted(prewarms.cost.unknown, "pre-warm")}.`;
  const method = "Savings assume that each held call would have found its prefix cold.";
  setText(
    "savings-note",
    savings.unknown + prewarms.cost.unknown > 0 ? `${method} ${unknown}` : method,
  );

  showCalls("last-held", "none-held", last_held, (call) => [linkTo(call.rid, call.client_rid)]);
  showCalls("not-ok", "all-ok", last_not_ok, ({ reason, rid, client_rid }) => [
    element("b", {}, reason),
    ` ${counted(calls.reason[reason] ?? 1, "call")}, last `,
    linkTo(rid, client_rid),
  ]);
}

export function showReportTrouble(error) {
  setText("savings-note", `These figures are out of date: ${error.message}.`);
}
