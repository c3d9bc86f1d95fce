// The URL's query is the whole state of the page. Controls write to it, and Dash's stores are filled from it.
// Dash loads the scripts in the order of their names, and the others build on this one.

const memplan = ((window.dash_clientside ??= {}).memplan ??= {});
const setProps = (id, props) => window.dash_clientside.set_props(id, props);

const TAB = crypto.getRandomValues(new BigUint64Array(1))[0].toString(16);
// What still makes sense once another model is open.
const KEPT_FOR_NEXT_FILE = ["page", "strategy", "effort", "time_limit", "seed", "arena_limit", "store"];
const BORROWED_STRATEGIES = ["stored", "given"];

let settings;
let shownId = null;
let queryBeforeUpload = null; // to return to if the server refuses the file
const published = {};

const currentQuery = () => Object.fromEntries(new URLSearchParams(location.search));

function currentTheme() {
  return localStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
}

/** Split the query over the stores, and touch only those that changed. */
function publish() {
  const request = { ...currentQuery(), theme: currentTheme() };
  document.documentElement.dataset.theme = request.theme;
  const stores = { request };
  for (const [store, keys] of Object.entries(settings.keysByStore)) {
    stores[store] = Object.fromEntries(keys.filter((key) => key in request).map((key) => [key, request[key]]));
    for (const key of keys) delete request[key];
  }
  const changed = [];
  for (const [store, data] of Object.entries(stores)) {
    const text = JSON.stringify(data);
    // Views have nothing to draw before the first plan, and waking them would only delay it.
    if (published[store] === text || (store !== "request" && !shownId)) continue;
    published[store] = text;
    setProps(store, { data });
    changed.push(store);
  }
  document.documentElement.classList.toggle("zoomed", published.zoom !== "{}");
  if (changed.some((store) => store !== "request")) refreshGrids();
}

/** Apply changes to the query; an empty value removes its key. With `replace`, Back skips the state that is left. */
function change(changes, { replace = false } = {}) {
  const before = currentQuery();
  const query = { ...before };
  if (changes.file && changes.file !== before.file) {
    for (const key in query) if (!KEPT_FOR_NEXT_FILE.includes(key)) delete query[key];
    if (BORROWED_STRATEGIES.includes(query.strategy)) delete query.strategy;
  }
  if ("space" in changes && changes.space !== before.space) delete query.bytes;
  const entries = Object.entries({ ...query, ...changes }).filter(([, value]) => value);
  const search = `?${new URLSearchParams(entries)}`;
  if (search === location.search) return;
  history[replace ? "replaceState" : "pushState"](null, "", search);
  publish();
}

/** Apply changes that name a new file, and take them back if it proves unusable. */
function attempt(changes) {
  queryBeforeUpload = location.search;
  change(changes);
}

memplan.start = (given) => {
  settings = given;
  setProps("tab", { data: TAB });
  publish();
};

/** Act on the server's latest word about the requested plan. */
memplan.settle = ({ shown, name, asks, error }) => {
  if (error && queryBeforeUpload && shownId) {
    notify(error, "bad");
    history.replaceState(null, "", queryBeforeUpload);
    publish();
  }
  if (shown || asks || error) queryBeforeUpload = null;
  if (asks || (shown && shown !== shownId)) {
    shownId = shown ?? null;
    document.title = name ? `${name} · memplan` : "memplan";
    setProps("plan", { hidden: !shownId });
    setProps("shown", { data: shownId });
    publish();
    refreshGrids();
  }
};

addEventListener("popstate", publish);
addEventListener("pagehide", () => navigator.sendBeacon(`api/leave/${TAB}`));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", publish);
document.documentElement.dataset.theme = currentTheme();
