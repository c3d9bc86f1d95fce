// Uploads, downloads, lookups, and the notice that reports on them.

const NO_SERVER = "The server does not answer. Is memplan still running?";

function notify(text, tone = "", { progress = null, retry = null } = {}) {
  setProps("notice-text", { children: text });
  setProps("notice-progress", { hidden: progress === null, value: `${progress ?? 0}` });
  setProps("notice-force", { hidden: !retry, "data-export": retry });
  setProps("notice", { hidden: false, className: `notice ${tone}` });
}

function dismissNotice() {
  setProps("notice", { hidden: true });
}

/** Ask about the plan as the page now shows it. Gives null, and says why, if there is no answer. */
async function lookUp(path, more) {
  const query = new URLSearchParams({ ...currentQuery(), ...more });
  const response = await fetch(`api/${path}?${query}`).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (response?.ok) return answer;
  notify(answer?.error ?? NO_SERVER, "bad");
  return null;
}

function chooseFile(key) {
  const input = Object.assign(document.createElement("input"), { type: "file" });
  input.addEventListener("change", () => upload(input.files[0], key));
  input.click();
}

/** The browser streams the file from disk. XMLHttpRequest, unlike fetch, tells how far it has got. */
function upload(file, key) {
  if (file.size > settings.maxUploadBytes) return notify(`${file.name}: ${settings.tooLarge}`, "bad");
  const request = new XMLHttpRequest();
  const report = (progress) => notify(`Uploading ${file.name}`, "", { progress });
  request.open("PUT", `api/upload?${new URLSearchParams({ name: file.name })}`);
  request.responseType = "json";
  request.upload.onprogress = ({ loaded, total }) => report(loaded / total);
  request.onerror = () => notify(`${file.name} could not be sent. ${NO_SERVER}`, "bad");
  request.onload = () => {
    const { token, error } = request.response ?? {};
    if (!token) return notify(error ?? `${file.name} was refused: ${request.statusText}`, "bad");
    dismissNotice();
    attempt(key === "given" ? { given: token, strategy: "given" } : { [key]: token });
  };
  report(0);
  request.send(file);
}

async function download(what) {
  notify("Preparing the file…");
  const response = await fetch(`api/export/${what}`).catch(() => null);
  if (!response) return notify(NO_SERVER, "bad");
  if (!response.ok) {
    const { error } = await response.json();
    const retry = error.includes("--force") ? what.replace(/model$/, "forced") : null;
    return notify(error, "bad", { retry });
  }
  const { name, notes } = JSON.parse(response.headers.get("X-Memplan"));
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  notes.length ? notify(notes.join(" ")) : dismissNotice();
}

const carriesFiles = (event) => event.dataTransfer.types.includes("Files");

document.addEventListener("dragover", (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});

document.addEventListener("dragleave", (event) => event.relatedTarget || document.body.classList.remove("dropping"));

document.addEventListener("drop", (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  document.body.classList.remove("dropping");
  upload(event.dataTransfer.files[0], "file");
});
