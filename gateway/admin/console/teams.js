// Each key's spend, limits and hit rate, from /v1/keys.

import { byId, element, meter, patch, quiet, setText } from "./dom.js";
import { amount, count, counted, dollars, percent } from "./format.js";

const NEARLY_SPENT = 0.9;

const usd = (value) => dollars(value * 1e6);

function budgetOf({ budget }) {
  if (!budget) {
    return quiet("none");
  }
  const show = budget.unit === "usd" ? usd : count;
  const share = budget.limit > 0 ? budget.spent / budget.limit : 1;
  const unit = budget.unit === "usd" ? "" : " tokens";
  const label = `${show(budget.spent)} of ${show(budget.limit)}${unit} a ${budget.per}`;
  return meter(share, share < NEARLY_SPENT ? "warm" : "red", label);
}

function limitsOf({ limits, remaining, in_flight }) {
  const { max_in_flight, requests_per_second, tokens_per_minute } = limits;
  const lines = [
    max_in_flight && `${count(in_flight)} of ${count(max_in_flight)} in flight`,
    requests_per_second && `${amount(requests_per_second)} calls a second`,
    tokens_per_minute &&
      `${count(remaining.tokens ?? 0)} of ${count(tokens_per_minute)} tokens a minute left`,
  ].filter(Boolean);
  return lines.length > 0 ? lines.map((line) => element("div", {}, line)) : [quiet("none")];
}

function rowOf(team) {
  const cell = (label, kind, ...content) =>
    element("td", { "data-label": label, class: kind }, ...content);
  const { month } = team.spend;
  return element(
    "tr",
    {},
    element("td", {}, element("b", {}, team.key)),
    cell(
      "This month",
      "number",
      month.usd > 0 ? usd(month.usd) : null,
      quiet(counted(month.tokens, "token")),
    ),
    cell("Budget", "", budgetOf(team)),
    cell("Limits", "", ...limitsOf(team)),
    cell(
      "Calls",
      "number",
      count(team.calls),
      team.refused > 0 ? quiet(`${count(team.refused)} refused`) : null,
    ),
    cell(
      "Hit rate",
      "number",
      team.prompt_tokens > 0 ? percent(team.hit_tokens / team.prompt_tokens) : quiet("unknown"),
    ),
  );
}

export function showTeams({ count: all, keys }) {
  byId("teams-card").hidden = all === 0;
  const isCut = all > keys.length;
  setText(
    "team-count",
    (isCut ? `the ${keys.length} that spend most, of ` : "") + counted(all, "key"),
  );
  patch(byId("teams"), keys.map(rowOf));
}
