// Adding a priority to the list in the URL. The server says which ones it refuses, and the next one replaces those.

function addPriority(typed) {
  const text = typed.trim();
  if (!text) return;
  whenDrawn(() => {
    const refused = [...document.querySelectorAll("[data-refused]")].map((message) => message.dataset.refused);
    const listed = (queryOf(location.search).priorities ?? "").split("\n").map((line) => line.trim());
    const kept = listed.filter((line) => line && !refused.includes(line));
    change({ priorities: [...new Set([...kept, text])].join("\n"), right: text });
  });
}

document.addEventListener(
  "submit",
  (event) => {
    if (event.target.id !== "priority-form") return;
    event.preventDefault();
    event.stopPropagation(); // its field is no key of the query
    const field = event.target.querySelector("input");
    addPriority(field.value);
    field.select();
  },
  { capture: true },
);

document.addEventListener("click", ({ target }) => {
  const example = target.closest("[data-priority]");
  if (example) addPriority(example.dataset.priority);
});
