// Buttons, fields and keys. What a control does stands in its attributes (see workbench/widgets.py).

const BUTTON_ACTIONS = {
  set: (changes) => change(JSON.parse(changes)),
  upload: (key) => chooseFile(key),
  export: (what) => download(what),
  cancel: (purpose) => fetch(`api/cancel/${TAB}/${purpose}`, { method: "POST" }),
  dismiss: () => dismissNotice(),
  theme: () => {
    localStorage.setItem("theme", currentTheme() === "dark" ? "light" : "dark");
    publish();
  },
};

function closeMenus(except) {
  for (const menu of document.querySelectorAll("details.menu[open]")) menu.open = menu === except;
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  closeMenus(button?.dataset.export ? null : event.target.closest("details.menu"));
  for (const [name, act] of Object.entries(BUTTON_ACTIONS)) {
    if (button && name in button.dataset) act(button.dataset[name]);
  }
});

document.addEventListener("change", ({ target }) => {
  if (!target.name || target.form) return;
  const changes = { [target.name]: target.value.trim() };
  target.name === "file" ? attempt(changes) : change(changes);
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  closeMenus();
  change(Object.fromEntries([...new FormData(event.target)].map(([key, text]) => [key, text.trim()])));
});

/** Go to the first match, as soon as the server has listed the matches of this very text. */
function goToFirstMatch(field, tries = 100) {
  const list = document.querySelector("#matches [data-searched]");
  if (list?.dataset.searched === field.value) {
    list.querySelector("button").click();
    field.blur();
  } else if (tries > 0 && document.activeElement === field) {
    setTimeout(goToFirstMatch, 50, field, tries - 1);
  }
}

document.addEventListener("keydown", (event) => {
  const { target } = event;
  const key = event.key?.toLowerCase();
  const openMenu = document.querySelector("details.menu[open]");
  if (key === "escape" && openMenu) {
    closeMenus();
    return openMenu.querySelector("summary").focus();
  }
  if (key === "enter" && target.id === "find") return goToFirstMatch(target);
  if (event.ctrlKey || event.metaKey || event.altKey || target.closest("input, textarea, select")) return;
  if (key.startsWith("arrow") && target.closest(".ag-root")) return;

  const search = key === "/" && document.getElementById("find");
  const button = document.querySelector(`[data-key="${CSS.escape(key)}"]:enabled`);
  if (search || button) event.preventDefault();
  if (search) search.select();
  // Stepping by key would flood the history.
  else if (button) change(JSON.parse(button.dataset.set), { replace: !button.closest("nav") });
});
