// Files that the user picks or drops, several at a time. `key` is what they are taken as: a key of the query.

const PLAN_KEYS = ["given", "plans"]; // both add to the list `plans`, and `given` also puts the last one in view
const SINGLE_KEYS = ["store", "model_file"];

function chooseFile(key) {
  const input = Object.assign(document.createElement("input"), { type: "file", multiple: !SINGLE_KEYS.includes(key) });
  input.addEventListener("change", () => upload([...input.files], key));
  input.click();
}

/** Gives the file's token. The browser streams it from disk. XMLHttpRequest, unlike fetch, tells how far it has got. */
function send(file) {
  return new Promise((resolve, reject) => {
    if (file.size > settings.maxUploadBytes) return reject(`${file.name}: ${settings.tooLarge}`);
    const request = new XMLHttpRequest();
    const report = (progress) => notify(`Uploading ${file.name}`, "", { progress });
    request.open("PUT", `api/upload?${new URLSearchParams({ name: file.name })}`);
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => report(loaded / total);
    request.onerror = () => reject(`${file.name} could not be sent.`);
    request.onload = () => {
      const { token, error } = request.response ?? {};
      token ? resolve(token) : reject(error ?? `${file.name} was refused: ${request.statusText}`);
    };
    report(0);
    request.send(file);
  });
}

async function upload(files, key) {
  const tokens = [];
  const failures = [];
  for (const file of files) await send(file).then((token) => tokens.push(token), (cause) => failures.push(cause));
  dismissNotice();
  let note = "";
  if (tokens.length && key === "file") note = await openModel(tokens).catch(() => failures.push(NO_SERVER) && "");
  else if (tokens.length) use(tokens, key);
  redraw(); // the URL stays as it is when a file that had expired is opened again
  if (failures.length) notify(failures.join(" "), "bad");
  else if (note) notify(note);
}

/** The server tells a model from the files that came with it. Gives what it has to say. */
async function openModel(tokens) {
  const { changes, note, error } = await (await fetch(`api/opening/${tokens.join()}${location.search}`)).json();
  if (changes) attempt(changes);
  return note ?? error;
}

function use(tokens, key) {
  const query = queryOf(location.search);
  const listed = (...parts) => parts.flatMap((part) => part?.split(",") ?? []);
  const plans = [...new Set(listed(query.plans, query.given, ...tokens))].join();
  // A plan that cannot be read must not leave the last verdict standing, so that change is never taken back.
  if (key === "given") change({ plans, given: tokens.at(-1), strategy: "given" });
  else if (key === "plans") change({ plans });
  else if (key === "others") change({ others: listed(query.others, ...tokens).join() });
  else attempt({ [key]: tokens[0] });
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
  const files = [...event.dataTransfer.files];
  const key = document.querySelector("[data-drop]")?.dataset.drop ?? "file"; // what the open page takes files as
  const areTables = files.every((file) => /\.[ct]sv$/i.test(file.name));
  const isOneModel = files.length === 1 && /\.(tf)?lite$/i.test(files[0].name);
  const isForThePage = PLAN_KEYS.includes(key) ? areTables : key !== "model_file" || isOneModel;
  if (files.length) upload(files, isForThePage ? key : "file");
});
