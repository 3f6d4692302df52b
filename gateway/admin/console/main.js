// Signing in, the theme, and keeping the page fresh.

import { ask, forgetToken, hasToken, keepToken } from "./api.js";
import { showCharts } from "./charts.js";
import { byId, setText } from "./dom.js";
import { showEndpoints, watchEndpointButtons } from "./endpoints.js";
import { count, counted } from "./format.js";
import { showPrefixes } from "./prefixes.js";
import { showReport, showReportTrouble } from "./report.js";
import { showSearch, watchSearch } from "./search.js";
import { showTeams } from "./teams.js";

const INTERVAL_MS = 2000;
const PATIENCE_MS = 5000;
const THEME = "warmgate-theme";

function showSignIn(isNeeded) {
  const wasHidden = byId("main").hidden;
  byId("sign-in").hidden = !isNeeded;
  byId("main").hidden = byId("search-box").hidden = isNeeded;
  byId("sign-out").hidden = isNeeded || !hasToken();
  if (isNeeded) {
    setText("trouble", hasToken() ? "The gateway does not take that token." : "");
    forgetToken();
    byId("token").focus();
  } else if (wasHidden) {
    showSearch();
  }
}

function showTotals({ running, waiting, version, revision, journal, cluster }) {
  setText("running", `${count(running)} running now`);
  setText("waiting", `${count(waiting)} now`);
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  const facts = [
    `Warmgate ${version} (${revision})`,
    `${counted(journal.rows_written, "record")} journaled`,
    ...(cluster.state === "off"
      ? []
      : [`cluster ${cluster.state}, ${counted(cluster.peers, "peer")}`]),
    `times are in ${timeZone}${timeZone === "UTC" ? "" : ", unless they say UTC"}`,
  ];
  setText("about", facts.join(" · "));
}

function showWarnings({ endpoints, journal, last_reload_rejected }) {
  const dropped = counted(journal.rows_dropped, "record");
  const warnings = [
    endpoints.every(({ state }) => state !== "up" && state !== "warming") && "No endpoint is up.",
    last_reload_rejected && "The last reload was rejected, and changed nothing. The log says why.",
    journal.rows_dropped > 0 && `The journal has dropped ${dropped}. The log says why.`,
  ];
  setText("trouble", warnings.filter(Boolean).join(" "));
}

async function refreshLoad() {
  try {
    const [load, history, prefixes, keys] = await Promise.all(
      ["v1/load", "v1/history", "v1/prefixes", "v1/keys"].map((path) =>
        ask(path, { patienceMs: PATIENCE_MS }),
      ),
    );
    showSignIn(false);
    showTotals(load);
    showWarnings(load);
    showEndpoints(load, prefixes);
    showTeams(keys);
    showPrefixes(prefixes);
    showCharts(history, load);
    byId("main").classList.remove("stale");
  } catch (error) {
    byId("main").classList.add("stale");
    if (error.status === 401) {
      showSignIn(true);
    } else {
      setText("trouble", `The figures are out of date: ${error.message}. Trying again.`);
    }
  }
}

const refreshReport = () => ask("v1/report").then(showReport, showReportTrouble);

// One at a time, so a slow gateway is not asked more and more.
async function repeat(refresh) {
  if (!document.hidden && byId("sign-in").hidden) {
    await refresh();
  }
  setTimeout(repeat, INTERVAL_MS, refresh);
}

function applyTheme() {
  byId("theme").value = document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
}

byId("theme").addEventListener("change", ({ target }) => {
  localStorage.setItem(THEME, target.value);
  applyTheme();
  refreshLoad();
});
byId("sign-in").addEventListener("submit", async (event) => {
  event.preventDefault();
  keepToken(byId("token").value.trim());
  byId("token").value = "";
  await Promise.all([refreshLoad(), refreshReport()]);
});
byId("sign-out").addEventListener("click", () => {
  forgetToken();
  location.reload();
});
applyTheme();
watchEndpointButtons(refreshLoad);
watchSearch();
repeat(refreshLoad);
repeat(refreshReport);
