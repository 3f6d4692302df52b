// The live charts, from /v1/history.

import { byId, dot, element, patch } from "./dom.js";
import { amount, duration } from "./format.js";

const SHORTEST_WINDOW_MS = 60_000;
const WAIT_TONES = ["warm", "blue", "violet", "teal", "red", "pink", "gold", "green"];

// Its own legend writes inline styles, which the page's security policy forbids.
Dygraph.PLUGINS = Dygraph.PLUGINS.filter((plugin) => plugin !== Dygraph.Plugins.Legend);

// A canvas knows nothing of the style sheet's variables.
export function colourOf(tone) {
  const probe = element("span", { style: { color: `var(--${tone})` } });
  document.body.append(probe);
  const colour = getComputedStyle(probe).color;
  probe.remove();
  return colour;
}

class Chart {
  constructor(id, { format, whenBlank, ...options }) {
    Object.assign(this, { format, whenBlank, options, graph: null, hovered: null });
    this.plot = element("div");
    this.legend = element("ul", { class: "chips" });
    byId(id).append(this.plot, this.legend);
  }

  // Each of `series` has a `name`, a `tone`, and `of(sample)`, which gives null where there is none.
  draw(samples, series) {
    this.series = series.filter(({ of }) => samples.some((sample) => of(sample) > 0));
    this.rows = samples.map((sample) => [
      new Date(sample.ts_us / 1e3),
      ...this.series.map(({ of }) => of(sample)),
    ]);
    if (this.series.length === 0) {
      this.graph?.destroy();
      this.graph = null;
      this.plot.className = "plot blank quiet";
      this.plot.textContent = this.whenBlank;
    } else if (this.graph) {
      this.graph.updateOptions({ file: this.rows, ...this.settings() });
    } else {
      this.plot.className = "plot";
      this.graph = new Dygraph(this.plot, this.rows, this.settings());
    }
    this.drawLegend();
  }

  settings() {
    const end = this.rows.at(-1)[0].getTime();
    const hover = (row) => {
      this.hovered = row;
      this.drawLegend();
    };
    return {
      labels: ["time", ...this.series.map(({ name }) => name)],
      colors: this.series.map(({ tone }) => colourOf(tone)),
      dateWindow: [Math.min(this.rows[0][0].getTime(), end - SHORTEST_WINDOW_MS), end],
      interactionModel: {},
      includeZero: true,
      strokeWidth: 1.5,
      gridLineColor: colourOf("line"),
      axisLineColor: colourOf("line"),
      axes: {
        x: { drawGrid: false, pixelsPerLabel: 80 },
        y: {
          axisLabelFormatter: (value) => this.format(value),
          axisLabelWidth: 48,
          pixelsPerLabel: 28,
        },
      },
      highlightCallback: (_event, _x, _points, row) => hover(row),
      unhighlightCallback: () => hover(null),
      ...this.options,
    };
  }

  // It has the latest values, or those under the pointer.
  drawLegend() {
    const row = this.rows[this.hovered] ?? this.rows.at(-1);
    const items = this.series.map(({ name, tone }, at) => {
      const value = row[at + 1] === null ? "–" : this.format(row[at + 1]);
      return element("li", {}, dot(tone, `${name} `, element("b", {}, value)));
    });
    patch(this.legend, items);
  }
}

const rate = new Chart("rate", {
  format: amount,
  whenBlank: "No call has ended in the last ten minutes.",
  fillGraph: true,
});
const ttft = new Chart("ttft", {
  format: duration,
  whenBlank: "No streamed call has ended in the last ten minutes.",
  drawGapEdgePoints: true,
  pointSize: 2,
});
const waits = new Chart("waits", {
  format: amount,
  whenBlank: "No call has waited in the last ten minutes.",
  stackedGraph: true,
});

export function showCharts({ samples }, load) {
  rate.draw(samples, [
    { name: "ok", tone: "green", of: (sample) => sample.ok_per_second },
    { name: "not ok", tone: "red", of: (sample) => sample.other_per_second },
  ]);
  ttft.draw(samples, [
    { name: "mean", tone: "blue", of: (sample) => sample.ttft_mean_us ?? null },
    { name: "p90, estimated", tone: "violet", of: (sample) => sample.ttft_p90_us ?? null },
  ]);
  const reasons = Object.keys(load.waiting_by_reason).map((name, at) => ({
    name,
    tone: WAIT_TONES[at % WAIT_TONES.length],
    of: (sample) => sample.waiting[name] ?? 0,
  }));
  waits.draw(samples, reasons);
}
