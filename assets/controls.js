// Buttons, fields and keys. What a control does stands in its attributes (see workbench/dashboard/views/widgets.py).

async function controlJob(command, purpose) {
  await fetch(`api/${command}/${TAB}/${purpose}`, { method: "POST" }).catch(() => null);
  redraw();
}

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    notify(`Copied: ${text}`);
  } catch {
    notify("The browser does not allow copying here. Select the line and copy it by hand.");
  }
}

const BUTTON_ACTIONS = {
  set: (changes) => change(JSON.parse(changes)),
  upload: (key) => chooseFile(key),
  export: (what) => download(what),
  cancel: (purpose) => controlJob("cancel", purpose),
  restart: (purpose) => controlJob("restart", purpose),
  copy: (text) => copy(text),
  dismiss: () => dismissNotice(),
  theme: () => {
    localStorage.setItem("theme", currentTheme() === "dark" ? "light" : "dark");
    redraw();
  },
};

function closeMenus(except) {
  for (const menu of document.querySelectorAll("details.menu[open]")) menu.open = menu === except;
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  closeMenus(button?.closest(".popover.list") ? null : event.target.closest("details.menu"));
  for (const [name, act] of Object.entries(BUTTON_ACTIONS)) {
    if (button && name in button.dataset) act(button.dataset[name]);
  }
});

let lastRun = { kind: null, search: null };

/** Letters typed or steps taken one after another would flood the history, so a run of one kind is one entry. */
function changeInRun(kind, changes) {
  const before = location.search;
  change(changes, { replace: kind === lastRun.kind && before === lastRun.search });
  if (location.search !== before) lastRun = { kind, search: location.search };
}

document.addEventListener("input", ({ target }) => {
  if (target.type === "search") changeInRun(target.name, { [target.name]: target.value });
});

document.addEventListener("change", ({ target }) => {
  if (!target.name || target.form || target.type === "search") return;
  const further = JSON.parse(target.selectedOptions?.[0].dataset.set ?? "{}");
  const changes = { ...further, [target.name]: target.value.trim() };
  target.name === "file" ? attempt(changes) : change(changes);
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  closeMenus();
  // A field that was left alone is no change, so it can end with its subject.
  const before = queryOf(location.search);
  const fields = [...new FormData(event.target)].map(([key, text]) => [key, text.trim()]);
  change(Object.fromEntries(fields.filter(([key, text]) => text !== before[key])));
  const showMistake = () => document.querySelector("details.menu:has(.mistake)")?.setAttribute("open", "");
  if (event.target.closest("details.menu")) whenDrawn(showMistake);
});

function goToFirstMatch(field) {
  const first = document.querySelector("#matches button");
  if (!first) return;
  field.blur();
  first.click();
}

const KEY_RUNS = [
  ["arrowleft", "arrowright"],
  ["j", "k"],
  ["w", "a", "s", "d"],
];

/** What a key does depends on the page, so each waits until the page shows what the one before it did. */
function press(key) {
  const button = document.querySelector(`[data-key="${CSS.escape(key)}"]:enabled`);
  const run = KEY_RUNS.find((keys) => keys.includes(key));
  if (button && run) changeInRun(run, JSON.parse(button.dataset.set));
  else if (button) change(JSON.parse(button.dataset.set));
}

document.addEventListener("keydown", (event) => {
  const { target } = event;
  const key = event.key?.toLowerCase() ?? "";
  const openMenu = document.querySelector("details.menu[open]");
  if (key === "escape" && openMenu) {
    closeMenus();
    return openMenu.querySelector("summary").focus();
  }
  if (key === "enter" && target.id === "find") return whenDrawn(() => goToFirstMatch(target));
  if (event.ctrlKey || event.metaKey || event.altKey || target.closest("input, textarea")) return;
  if (key.startsWith("arrow") && target.closest(".ag-root")) return;
  if (!/^([a-z0-9/]|arrowleft|arrowright|escape)$/.test(key)) return;

  event.preventDefault(); // a list that still has the focus would take the key as a choice
  if (key === "/") document.getElementById("find")?.select();
  else if (!event.repeat || !waitingForFrame.length) whenDrawn(() => press(key));
});
