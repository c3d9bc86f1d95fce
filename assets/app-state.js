// The URL's query is the whole state of the page. Controls change it, and frames.js draws what it stands for.
// Dash loads the scripts in the order of their names, and the others build on this one.

const memplan = ((window.dash_clientside ??= {}).memplan ??= {});

const TAB = crypto.getRandomValues(new BigUint64Array(1))[0].toString(16);

let settings;
let onTrial = null; // a query that names a new file, and is taken back if the server refuses that file

const queryOf = (search) => Object.fromEntries(new URLSearchParams(search));

function currentTheme() {
  return localStorage.getItem("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
}

/** What is left of a query once the keys in `changes` have their new values (dashboard/session/settings.py). */
function outlasting(before, changes) {
  const query = { ...before };
  const ended = new Set(Object.keys(changes).filter((key) => (changes[key] || "") !== (before[key] ?? "")));
  const subjectsOf = (key) => settings.subjects[`${key}=${query[key]}`] ?? settings.subjects[key] ?? ["file"];
  // A set also yields what is added to it meanwhile: the runtime goes with the model, and the library with that.
  for (const subject of ended) {
    for (const key of Object.keys(query)) {
      if (key in changes || !subjectsOf(key).includes(subject)) continue;
      delete query[key];
      ended.add(key);
    }
  }
  if (ended.has("file") && query.ram === before.sample_ram) delete query.ram;
  return query;
}

/** The search part of a URL with changes applied. An empty value removes its key. */
function changed(search, changes) {
  const before = queryOf(search);
  const query = outlasting(before, changes);
  if (changes.strategy && !changes.file && drawn.needsOwnPlan) query.other_plan = "on";
  // A budget that the user typed outranks the one that comes with a sample.
  if (changes.sample_ram && query.ram) changes = { ...changes, ram: query.ram, sample_ram: null };
  if ("space" in changes && changes.space !== before.space) delete query.bytes;
  if (changes.page === "smaller") changes = { left: null, right: null, ...changes }; // with them, it opens the two maps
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
