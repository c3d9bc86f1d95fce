// Downloads, lookups, and the notice that reports on them.

const NO_SERVER = "The server does not answer. Is memplan still running?";

const noticePart = (part) => document.getElementById(`notice-${part}`);

/** `commands` are pairs of a label and a line for the shell. */
function notify(text, tone = "", { progress = null, retry = null, commands = [] } = {}) {
  noticePart("text").textContent = text;
  noticePart("commands").replaceChildren(...commands.map(commandRow));
  Object.assign(noticePart("progress"), { hidden: progress === null, value: progress ?? 0 });
  Object.assign(noticePart("force"), { hidden: !retry }).dataset.export = retry;
  Object.assign(document.getElementById("notice"), { hidden: false, className: `notice ${tone}` });
}

function commandRow([label, line]) {
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const code = element("code", { textContent: line });
  const button = element("button", { className: "button", textContent: "Copy" });
  // The usual notice of a copy would take the other commands away.
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(line);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code);
    }
  };
  const row = element("div", { className: "declaration" });
  row.append(element("small", { textContent: label }), code, button);
  return row;
}

function dismissNotice() {
  document.getElementById("notice").hidden = true;
}

function errorIn(text) {
  try {
    return JSON.parse(text).error;
  } catch {
    return text;
  }
}

/** Ask about the frame that is drawn. If that fails it gives null, and the next frame shows why. */
async function lookUp(path, more) {
  const query = new URLSearchParams({ ...drawn.query, ...more });
  const response = await fetch(`api/${path}?${query}`).catch(() => null);
  if (response?.ok) return response.json().catch(() => null);
  if (!response || response.status === 410) redraw();
  else notify(errorIn(await response.text()), "bad");
  return null;
}

async function download(what) {
  notify(/\/code(-forced)?$/.test(what) ? "Building the code, and comparing its results…" : "Preparing the file…");
  const response = await fetch(`api/export/${what}${location.search}`).catch(() => null);
  if (!response) {
    dismissNotice();
    return redraw();
  }
  if (!response.ok) {
    const { error, remedy } = await response.json();
    return notify(error, "bad", { retry: remedy === "force" ? `${what}-forced` : null });
  }
  const { name, notes, commands } = JSON.parse(response.headers.get("X-Memplan"));
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  notify([`Saved ${name}.`, ...notes].join(" "), "", { commands });
  redraw(); // the page says whether compiled code was verified
}
