// Turns the journal's records into lanes: what a call or a pre-warm was doing, and when.

export const TONES = {
  received: "quiet",
  queued: "gold",
  held: "warm",
  "failed attempt": "pink",
  "at the endpoint": "blue",
  answering: "green",
  "pre-warm": "violet",
};

// A record is written a moment after what it tells of.
const WAKING_US = 1000;

const endingAt = (kind, end, length = 0, note = "") => ({ kind, start: end - length, end, note });

function holdsAndFailures(records) {
  return records.flatMap((record) => {
    const { ts_us, endpoint } = record;
    if (record.kind === "prefix_held") {
      return endingAt("held", ts_us, record.waited_us, `${endpoint}, ${record.ended}`);
    }
    return record.kind === "attempt_failed"
      ? endingAt("failed attempt", ts_us, record.took_us, `${endpoint}, ${record.reason}`)
      : [];
  });
}

// The phases give the start and the end exactly. Between them, all that is no hold or failed
// attempt is the queue.
function stretchesOf(ended, records) {
  const { receive = 0, scan = 0, connect = 0, upstream = 0, relay = 0 } = ended.phases_us;
  const end = ended.arrival_ts_us + ended.total_us;
  const received = endingAt("received", ended.arrival_ts_us + receive + scan, receive + scan);
  const answered = endingAt("at the endpoint", end - relay, connect + upstream, ended.endpoint);
  const clamp = (time) => Math.min(Math.max(time, received.end), answered.start);
  const between = holdsAndFailures(records).map((stretch) => {
    const until = clamp(stretch.end);
    return { ...stretch, start: clamp(until - (stretch.end - stretch.start)), end: until };
  });
  const reasons = Object.keys(ended.waits_us ?? {}).filter((reason) => reason !== "prefix_held");
  const queued = [];
  let from = received.end;
  for (const next of reasons.length > 0 ? [...between, answered] : []) {
    if (next.start - from > WAKING_US) {
      queued.push({ kind: "queued", start: from, end: next.start, note: reasons.join(", ") });
    }
    from = Math.max(from, next.end);
  }
  const waits = [...queued, ...between].sort((left, right) => left.start - right.start);
  return [received, ...waits, answered, endingAt("answering", end, relay)];
}

export function laneOfCall({ records, standing }) {
  const [first] = records;
  const ended = records.find((record) => record.kind === "call_ended");
  const stretches = ended?.phases_us ? stretchesOf(ended, records) : holdsAndFailures(records);
  return {
    id: first.rid,
    name: first.client_rid,
    start: first.arrival_ts_us ?? first.ts_us,
    stretches: stretches.filter(({ start, end }) => end > start),
    outcome: ended ? (ended.reason ?? ended.terminal) : (standing ?? "no ending yet"),
    took: ended?.total_us,
  };
}

export function lanesOfPrewarms(records) {
  const began = records.filter((record) => record.kind === "prewarm_began");
  return began.map((start) => {
    const { warm_id, ts_us, endpoint } = start;
    const ended = records.find((end) => end.kind === "prewarm_ended" && end.warm_id === warm_id);
    const took = ended?.took_us;
    return {
      id: warm_id,
      name: `Pre-warm at ${endpoint}`,
      start: ts_us,
      stretches: took ? [endingAt("pre-warm", ts_us + took, took, start.cause)] : [],
      outcome: ended?.ended ?? "no ending yet",
      took,
    };
  });
}
