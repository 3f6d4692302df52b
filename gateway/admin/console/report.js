// What pre-warming cost and saved, and calls to look at, from /v1/report.

import { byId, element, patch, setText } from "./dom.js";
import { count, counted, dollars, moment } from "./format.js";
import { showMisses } from "./misses.js";
import { linkTo } from "./search.js";

function figure(label, value) {
  return element("div", {}, element("dt", {}, label), element("dd", {}, value));
}

function tokens(amount, estimatedMicros) {
  const price = estimatedMicros === undefined ? "" : `, about ${dollars(estimatedMicros)}`;
  return counted(amount, "token") + price;
}

function atLeast(isLowerBound, text) {
  return isLowerBound ? `at least ${text}` : text;
}

function showSpending({ usage, unreported, cost, cache }) {
  const total = (kind) => count(usage[kind] + unreported[kind]);
  const micros = cost.estimated_usd_micros;
  const hidesHits = cache.uncounted_calls > 0;
  const bound = hidesHits && cost.unpriced + cost.unknown === 0 ? "at most " : "";
  patch(byId("spending"), [
    figure("Tokens in", total("input_tokens")),
    figure("Tokens out", total("output_tokens")),
    ...(micros === undefined ? [] : [figure("Estimated cost", bound + dollars(micros))]),
  ]);
  const notes = [
    unreported.count > 0 && `The usage of ${counted(unreported.count, "call")} is estimated.`,
    hidesHits && `The cache hits of ${counted(cache.uncounted_calls, "call")} are unknown.`,
    micros !== undefined && cost.unpriced > 0 && `No prices for ${counted(cost.unpriced, "call")}.`,
  ];
  setText("spending-note", notes.filter(Boolean).join(" "));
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

export function showReport({ since_us, behind, total, misses, last_held, last_not_ok }) {
  const { calls, prewarms, savings } = total;
  const since = since_us === undefined ? "" : `since ${moment(since_us)}`;
  setText("savings-since", behind ? `${since}, still reading` : since);
  const saved = tokens(savings.tokens, savings.estimated_usd_micros);
  const net = tokens(savings.net_tokens, savings.net_estimated_usd_micros);
  const isUnknown = savings.unknown > 0 && savings.tokens === 0;
  patch(byId("savings"), [
    figure("Calls held", count(calls.waits.prefix_held?.calls ?? 0)),
    figure("Pre-warms sent", count(prewarms.count)),
    figure(
      "They cost",
      tokens(savings.tokens - savings.net_tokens, prewarms.cost.estimated_usd_micros),
    ),
    figure("Holding saved", isUnknown ? "unknown" : atLeast(savings.unknown > 0, saved)),
    figure(
      "Net saving",
      isUnknown ? "unknown" : atLeast(savings.lower_bound && prewarms.cost.unknown === 0, net),
    ),
  ]);
  const notes = [
    "Savings are against what each engine would have done with the gate off.",
    savings.unknown > 0 &&
      `That is not known in full for ${counted(savings.unknown, "held call")}.`,
    prewarms.cost.unknown > 0 &&
      `The cost of ${counted(prewarms.cost.unknown, "pre-warm")} is unknown.`,
  ];
  setText("savings-note", notes.filter(Boolean).join(" "));
  showSpending(calls);
  showMisses(misses);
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
