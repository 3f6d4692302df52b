// Finding a call by any of its ids. The id is in the address, so a result can be linked to.

import { ask } from "./api.js";
import { byId, element, setText } from "./dom.js";
import { counted, moment, visible } from "./format.js";
import { laneOfCall, lanesOfPrewarms } from "./timeline.js";
import { waterfall } from "./waterfall.js";

const MOST_WARMERS = 4;

const queryFor = (id) => new URLSearchParams({ id });
const find = (id) => ask(`v1/calls?${queryFor(id)}`);
const paragraph = (text) => element("p", { class: "quiet" }, text);

export const linkTo = (id, name) => element("a", { href: `#${queryFor(id)}` }, visible(name));

// A `warm_id` finds all who shared a wait, and a `warmer_rid` the call that they waited for.
async function findCompany(id, { calls: [{ records }], led }) {
  const { rid } = records[0];
  const holds = records.filter((record) => record.kind === "prefix_held").slice(0, MOST_WARMERS);
  const ids = [
    ...holds.flatMap((hold) => [hold.warm_id, hold.warmer === "prewarm" ? null : hold.warmer_rid]),
    ...((rid === id ? led : (await find(rid)).led) ?? []).slice(0, MOST_WARMERS),
  ];
  return Promise.all([...new Set(ids.filter(Boolean))].map(find));
}

function choiceAmong(found) {
  const items = found.calls.map(laneOfCall).map((lane) => {
    const facts = ` ${moment(lane.start)}, ${lane.outcome}`;
    return element("li", {}, linkTo(lane.id, lane.id), facts);
  });
  const howMany = `${found.more_calls ? "More than " : ""}${counted(items.length, "call")}`;
  return [
    ...(found.session ? [element("p", {}, found.session.summary)] : []),
    paragraph(`${howMany} used this id. Choose one.`),
    element("ul", {}, ...items),
  ];
}

async function viewOf(id, matches) {
  // A client may have taken one call's rid for another's own id.
  const exact = matches.calls.filter(({ records }) => records[0].rid === id);
  const found = exact.length > 0 ? { ...matches, calls: exact } : matches;
  const isWarmer = [...found.calls.flatMap((call) => call.records), ...found.prewarm_records].some(
    (record) => record.warm_id === id,
  );
  if (found.calls.length === 0 && !isWarmer) {
    return [paragraph("No call in this gateway's journal has that id.")];
  }
  if (found.calls.length > 1 && !isWarmer) {
    return choiceAmong(found);
  }
  const all = [found, ...(found.calls.length > 0 ? await findCompany(id, found) : [])];
  const calls = all.flatMap((each) => each.calls).map(laneOfCall);
  const sought = isWarmer ? id : calls[0].id;
  calls.sort((left, right) => left.start - right.start);
  const lanes = [...lanesOfPrewarms(all.flatMap((each) => each.prewarm_records)), ...calls];
  const distinct = [...new Map(lanes.map((lane) => [lane.id, lane])).values()];
  return [
    ...waterfall(distinct, sought, (lane) => linkTo(lane.id, lane.name)),
    ...(all.some((each) => each.more_calls)
      ? [paragraph("More calls waited than are shown.")]
      : []),
    element(
      "details",
      isWarmer ? {} : { open: "" },
      element("summary", {}, "In words"),
      element("pre", {}, found.story),
    ),
  ];
}

let searches = 0;

export async function showSearch() {
  const id = new URLSearchParams(location.hash.slice(1)).get("id");
  const turn = ++searches;
  byId("found").hidden = !id;
  if (!id) {
    return;
  }
  setText("found-title", `Search: ${visible(id)}`);
  byId("found-body").replaceChildren(paragraph("Reading the journal…"));
  byId("found-title").focus();
  const view = await find(id)
    .then((found) => viewOf(id, found))
    .catch((error) => [element("p", { class: "notice" }, `Could not search: ${error.message}.`)]);
  if (turn === searches) {
    byId("found-body").replaceChildren(...view);
  }
}

function goTo(id) {
  history.pushState(null, "", id ? `#${queryFor(id)}` : location.pathname);
  showSearch();
}

function close() {
  goTo(null);
  byId("search-id").focus();
}

export function watchSearch() {
  addEventListener("hashchange", showSearch);
  byId("search").addEventListener("submit", (event) => {
    event.preventDefault();
    goTo(byId("search-id").value.trim());
  });
  byId("found-close").addEventListener("click", close);
  addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.matches("input")) {
      event.preventDefault();
      byId("search-id").select();
    } else if (event.key === "Escape" && !byId("found").hidden) {
      close();
    }
  });
}
