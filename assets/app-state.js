// The URL's query is the whole state of the page. Controls change it, and frames.js draws what it stands for.
// Dash loads the scripts in the order of their names, and the others build on this one.

const memplan = ((window.dash_clientside ??= {}).memplan ??= {});

const TAB = crypto.getRandomValues(new BigUint64Array(1))[0].toString(16);
// What describes the user's chip or taste, and so still holds once another model is open.
const KEPT_FOR_NEXT_FILE = "page ram capacity kernels release extra_work strategy effort time_limit seed".split(" ");
const PLANS_FROM_ELSEWHERE = ["stored", "given"]; // values of the key `strategy` that name no strategy

let settings;
let onTrial = null; // a query that names a new file, and is taken back if the server refuses that file

const queryOf = (search) => Object.fromEntries(new URLSearchParams(search));

function currentTheme() {
  return localStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
}

/** The search part of a URL with changes applied. An empty value removes its key. */
function changed(search, changes) {
  const before = queryOf(search);
  const query = { ...before };
  if (changes.file && changes.file !== before.file) {
    for (const key in query) if (!KEPT_FOR_NEXT_FILE.includes(key)) delete query[key];
    if (before.runtime) delete query.kernels; // the next file opens in its own runtime, which has other libraries
    if (query.ram === before.sample_ram) delete query.ram;
    if (PLANS_FROM_ELSEWHERE.includes(query.strategy)) delete query.strategy;
  }
  // A budget that the user typed outranks the one that comes with a sample.
  if (changes.sample_ram && query.ram) changes = { ...changes, ram: query.ram, sample_ram: null };
  if ("space" in changes && changes.space !== before.space) delete query.bytes;
  if ("find" in changes) delete query.matches;
  return `?${new URLSearchParams(Object.entries({ ...query, ...changes }).filter(([, value]) => value))}`;
}

/** With `replace`, Back skips the state that is left. */
function goTo(search, { replace = false } = {}) {
  if (search === changed(location.search, {})) return;
  history[replace ? "replaceState" : "pushState"](null, "", search);
  dismissNotice();
  redraw();
}

const change = (changes, how) => goTo(changed(location.search, changes), how);

/** Apply changes that name a new file, and take them back if it proves unusable. */
function attempt(changes) {
  const before = location.search;
  change(changes);
  if (location.search !== before) onTrial = { search: location.search, before };
}

memplan.start = (fromServer) => {
  settings = fromServer;
  redraw();
  addEventListener("popstate", () => {
    dismissNotice();
    redraw();
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  let resting;
  addEventListener("resize", () => {
    clearTimeout(resting);
    resting = setTimeout(redraw, 300);
  });
};

addEventListener("pagehide", () => navigator.sendBeacon(`api/leave/${TAB}`));
document.documentElement.dataset.theme = currentTheme();
