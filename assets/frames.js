// A frame is the whole page as the server built it for one query (dashboard/views/frame.py). It is drawn only while the URL
// still holds that query, and all at once, so no part of the page is older than another.

const FIRST_POLL = 150; // milliseconds; the wait grows while a job runs
const LAST_POLL = 1000;

let drawn = { search: null, query: {}, plan: null, tree: null };
let asking = null; // aborts the request that is under way
let nextPoll;
const waitingForFrame = [];

const pageState = document.documentElement.dataset;

async function redraw() {
  pageState.theme = currentTheme();
  pageState.frame = "pending";
  await askForFrame(FIRST_POLL);
}

async function askForFrame(pollDelay) {
  clearTimeout(nextPoll);
  asking?.abort();
  const { signal } = (asking = new AbortController());
  const { search } = location;
  const query = { ...queryOf(search), theme: pageState.theme, window: innerWidth };
  const response = await fetch(`api/frame/${TAB}?${new URLSearchParams(query)}`, { signal }).catch(() => null);
  const text = await response?.text().catch(() => null);
  if (signal.aborted) return;
  const poll = () => (nextPoll = setTimeout(askForFrame, pollDelay, Math.min(pollDelay * 1.5, LAST_POLL)));
  if (!text) poll();
  if (!text || !response.ok) return lose(text ? errorIn(text) : NO_SERVER);

  const frame = JSON.parse(text);
  if (onTrial?.search === search && frame.refusal) {
    goTo(onTrial.before, { replace: true });
    onTrial = null;
    return notify(frame.refusal, "bad");
  }
  if (frame.plan || !frame.isWaiting) onTrial = null;
  if (hasLostSelection(frame, query)) return change(frame.toSelection, { replace: true });
  draw(frame);
  // Dash and plotly write into what they are given, so the next comparison needs a copy of its own.
  drawn = { search, query, plan: frame.plan, needsOwnPlan: frame.needsOwnPlan, tree: JSON.parse(text).tree };
  if (frame.isWaiting) poll();
  await new Promise((rendered) => setTimeout(rendered));
  if (signal.aborted) return;
  pageState.frame = frame.isWaiting ? "working" : "final";
  refreshGrids();
  while (waitingForFrame.length && pageState.frame !== "pending") waitingForFrame.shift()();
}

let inView = null; // the last plan that had the selection in view, and the selection and zoom that it had

/** Whether another plan has moved the selection out of view. The user's own zooming away from it is left alone. */
function hasLostSelection({ plan, toSelection }, { file, buffer, space, batch, subgraph, steps, bytes }) {
  if (!plan) return false;
  const [before, view] = [inView, JSON.stringify([file, buffer, space, batch, subgraph, steps, bytes])];
  const isAway = changed(location.search, toSelection) !== changed(location.search, {});
  inView = isAway ? null : { plan, view };
  return isAway && before?.view === view && before.plan !== plan;
}

/** Do something that reads the page, once the page shows the current query. Callers are served in turn. */
function whenDrawn(act) {
  if (pageState.frame === "pending") waitingForFrame.push(act);
  else if (pageState.frame !== "lost") act();
}

/** Without a frame nothing on the page can be trusted, so the style sheet hides the plan. */
function lose(cause) {
  pageState.frame = "lost";
  pageState.lost = "";
  waitingForFrame.length = 0;
  document.getElementById("lost").textContent = cause;
}

function draw({ tree, title }) {
  delete pageState.lost;
  document.title = title;
  for (const [id, props] of differences(drawn.tree, tree) ?? [["frame", { children: tree }]]) {
    window.dash_clientside.set_props(id, props);
  }
}

/** The props to set, by id, that turn one tree of components into another; null if its root must be replaced. */
function differences(before, after) {
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length) {
    const parts = after.map((child, place) => differences(before[place], child));
    return parts.includes(null) ? null : parts.flat();
  }
  if (!before?.props || !after?.props) return before === after ? [] : null;
  const { id, children } = after.props;
  if (before.type !== after.type || before.props.id !== id) return null;

  const props = {};
  for (const name of Object.keys({ ...before.props, ...after.props })) {
    if (name === "children" || JSON.stringify(before.props[name]) === JSON.stringify(after.props[name])) continue;
    props[name] = after.props[name] ?? null;
  }
  const inner = differences(before.props.children ?? null, children ?? null);
  if (!inner) props.children = children ?? null;
  if (!Object.keys(props).length) return inner;
  return id ? [[id, props], ...(inner ?? [])] : null;
}
