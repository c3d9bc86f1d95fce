// Downloads, lookups, and the notice that reports on them.

const NO_SERVER = "The server does not answer. Is memplan still running?";

const noticePart = (part) => document.getElementById(`notice-${part}`);

function notify(text, tone = "", { progress = null, retry = null } = {}) {
  noticePart("text").textContent = text;
  Object.assign(noticePart("progress"), { hidden: progress === null, value: progress ?? 0 });
  Object.assign(noticePart("force"), { hidden: !retry }).dataset.export = retry;
  Object.assign(document.getElementById("notice"), { hidden: false, className: `notice ${tone}` });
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
  notify("Preparing the file…");
  const response = await fetch(`api/export/${what}${location.search}`).catch(() => null);
  if (!response) {
    dismissNotice();
    return redraw();
  }
  if (!response.ok) {
    const { error, remedy } = await response.json();
    return notify(error, "bad", { retry: remedy === "force" ? `${what}-forced`.replace(/model-forced$/, "forced") : null });
  }
  const { name, notes } = JSON.parse(response.headers.get("X-Memplan"));
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  notes.length ? notify(notes.join(" ")) : dismissNotice();
}
