// What pre-warming cost and saved, from /v1/report.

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

export function showSavings({ since_us, behind, total, last_held }) {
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

  const list = byId("last-held");
  byId("none-held").hidden = last_held.length > 0;
  // A link must not move away from under the keyboard.
  if (!list.contains(document.activeElement)) {
    patch(
      list,
      last_held.map((call) => element("li", {}, linkTo(call.rid, call.client_rid))),
    );
  }
}

export function showSavingsTrouble(error) {
  setText("savings-note", `These figures are out of date: ${error.message}.`);
}
