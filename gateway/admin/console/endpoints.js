// The table of endpoints, with drain and resume.

import { ask } from "./api.js";
import { byId, dot, element, meter, patch, quiet, setText } from "./dom.js";
import { count, percent } from "./format.js";

const STATE_TONES = {
  up: "green",
  warming: "warm",
  loading: "gold",
  draining: "violet",
  down: "red",
};

function warmthOf(name, prefixes) {
  const warm = prefixes.filter((prefix) => prefix.warm_at.includes(name)).length;
  const label = `${warm} of ${prefixes.length}`;
  return prefixes.length > 0 ? meter(warm / prefixes.length, "warm", label) : quiet("–");
}

function hitRateOf({ hit_tokens, prompt_tokens, hint }) {
  const share = hit_tokens / prompt_tokens;
  return prompt_tokens > 0 ? meter(share, "green", percent(share)) : quiet(hint ?? "–");
}

function rowOf(endpoint, prefixes) {
  const { name, state, cause, running, permits, kv_usage } = endpoint;
  const kind = [endpoint.engine, endpoint.role === "both" ? null : endpoint.role, endpoint.url];
  const label = element("span", { class: "unseen" }, ` ${name}`);
  const action = endpoint.drained ? "Resume" : "Drain";
  return element(
    "tr",
    {},
    element("th", { scope: "row" }, name, quiet(kind.filter(Boolean).join(" · "))),
    element(
      "td",
      {},
      dot(STATE_TONES[state] ?? "quiet", state),
      cause ? quiet(cause) : null,
      endpoint.safe_to_stop ? quiet("safe to stop") : null,
    ),
    element(
      "td",
      { "data-label": "Running" },
      meter(running / Math.max(permits, 1), "blue", `${count(running)} of ${count(permits)}`),
      kv_usage === undefined ? null : quiet(`${percent(kv_usage)} of KV in use`),
    ),
    element("td", { class: "number", "data-label": "Waiting" }, count(endpoint.waiting)),
    element("td", { "data-label": "Warmth" }, warmthOf(name, prefixes)),
    element("td", { "data-label": "Hit rate" }, hitRateOf(endpoint)),
    element(
      "td",
      { class: "number" },
      element("button", { type: "button", "data-endpoint": name }, action, label),
    ),
  );
}

let shown = [];

export function showEndpoints({ endpoints }, { prefixes }) {
  shown = endpoints;
  const up = endpoints.filter(({ state }) => state === "up").length;
  setText("endpoint-count", `${count(up)} of ${count(endpoints.length)} up`);
  patch(
    byId("endpoints"),
    endpoints.map((endpoint) => rowOf(endpoint, prefixes)),
  );
}

async function toggle({ name, drained, state }) {
  const isLastUp = state === "up" && shown.filter((other) => other.state === "up").length === 1;
  if (isLastUp && !confirm(`${name} is the only endpoint that is up. Drain it all the same?`)) {
    return;
  }
  const action = drained ? "resume" : "drain";
  try {
    await ask(`endpoints/${encodeURIComponent(name)}/${action}`, { method: "POST" });
    setText("endpoint-trouble", "");
  } catch (error) {
    setText("endpoint-trouble", `Could not ${action} ${name}: ${error.message}.`);
  }
}

export function watchEndpointButtons(onChange) {
  byId("endpoints").addEventListener("click", async ({ target }) => {
    const name = target.closest("button")?.dataset.endpoint;
    const endpoint = shown.find((each) => each.name === name);
    if (endpoint) {
      await toggle(endpoint);
      onChange();
    }
  });
}
