// Grids fetch their rows from the server, block by block, for the frame that is drawn, and follow the selection.

const grids = new Map(); // by id: the grid's API, what its rows were last fetched for, and the row last scrolled to

const wrapperOf = (id) => document.getElementById(`${id}-rows`)?.dataset;

/** Scroll to the row in focus if it is another, or has moved. Whoever has just sorted wants to see the top instead. */
function follow(grid, { inFocus, count }, focus, sorting) {
  const { api, followed } = grid;
  // The grid ignores an answer to a datasource that it has since replaced, and then has too few rows.
  if (api.getDisplayedRowCount() !== count) return;
  grid.followed = { focus, inFocus, sorting };
  if (inFocus === null) return;
  if (followed?.focus === focus && (followed.inFocus === inFocus || followed.sorting !== sorting)) return;
  const isFar = inFocus < api.getFirstDisplayedRowIndex() || inFocus > api.getLastDisplayedRowIndex();
  api.ensureIndexVisible(inFocus, isFar ? "middle" : null);
}

function datasource(id) {
  return {
    async getRows({ api, startRow, sortModel: [by], successCallback, failCallback }) {
      const { buffer, step, table } = drawn.query;
      const asked = { start: startRow, sort: by?.colId ?? "", order: by?.sort ?? "" };
      const answer = wrapperOf(id) && (await lookUp(`rows/${wrapperOf(id).rows}`, asked));
      if (api.isDestroyed()) return;
      if (!answer) return failCallback();
      successCallback(answer.rows, answer.count);
      follow(grids.get(id), answer, JSON.stringify([buffer, step, table]), asked.sort + asked.order);
    },
  };
}

memplan.connectGrid = (request, id) => {
  window.dash_ag_grid.getApiAsync(id).then((api) => {
    if (api.isDestroyed() || grids.get(id)?.api === api) return;
    const choose = ({ data }) => data && change(data._changes);
    grids.set(id, { api });
    api.addEventListener("rowClicked", choose);
    api.addEventListener("cellKeyDown", (press) => press.event.key === "Enter" && choose(press));
    refreshGrids();
  });
};

/** A grid with as many rows as before keeps its place, which lets the user compare strategies row by row. */
function refreshGrids() {
  for (const [id, grid] of grids) {
    const { rows, count } = wrapperOf(id) ?? {};
    if (grid.api.isDestroyed() || !rows) continue;
    if (count !== grid.count || count === "0") grid.api.setGridOption("datasource", datasource(id));
    else if (rows !== grid.rows || drawn.search !== grid.search) grid.api.refreshInfiniteCache();
    Object.assign(grid, { rows, count, search: drawn.search });
  }
}
