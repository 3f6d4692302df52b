// Draws lanes on one axis of time.

import { dot, element } from "./dom.js";
import { duration } from "./format.js";
import { TONES } from "./timeline.js";

const TICKS = [0, 0.25, 0.5, 0.75, 1];

function describe({ kind, start, end, note }) {
  return `${kind} ${duration(end - start)}${note ? ` (${note})` : ""}`;
}

// `labelOf(lane)` gives a lane's heading, and `soughtId` the one to mark.
export function waterfall(lanes, soughtId, labelOf) {
  const stretches = lanes.flatMap((lane) => lane.stretches);
  const from = Math.min(...[...lanes, ...stretches].map(({ start }) => start));
  const length = Math.max(1, ...stretches.map(({ end }) => end - from));
  const share = (micros) => `${(100 * micros) / length}%`;
  const barOf = (stretch) =>
    element("span", {
      class: "bar",
      title: describe(stretch),
      tone: TONES[stretch.kind],
      style: { left: share(stretch.start - from), width: share(stretch.end - stretch.start) },
    });
  const rowOf = (lane) => {
    const spoken = lane.stretches.map(describe).join(", ") || "nothing to draw";
    const picture = { class: "lane", role: "img", "aria-label": spoken };
    return element(
      "tr",
      lane.id === soughtId ? { class: "sought", "aria-current": "true" } : {},
      element("th", { scope: "row" }, labelOf(lane)),
      element("td", {}, element("div", picture, ...lane.stretches.map(barOf))),
      element("td", {}, lane.outcome, lane.took ? ` after ${duration(lane.took)}` : ""),
    );
  };

  const ticks = TICKS.map((tick) => element("span", {}, duration(tick * length)));
  const head = element(
    "tr",
    {},
    element("th", {}, "Call"),
    element("th", {}, element("div", { class: "ruler" }, ...ticks)),
    element("th", {}, "Ending"),
  );
  const kinds = Object.keys(TONES).filter((kind) => stretches.some((each) => each.kind === kind));
  return [
    element(
      "div",
      { class: "scroll" },
      element(
        "table",
        { class: "waterfall" },
        element("thead", {}, head),
        element("tbody", {}, ...lanes.map(rowOf)),
      ),
    ),
    element(
      "ul",
      { class: "chips" },
      ...kinds.map((kind) => element("li", {}, dot(TONES[kind], kind))),
    ),
  ];
}
