// Grids fetch their rows from the server, block by block, and follow the selection.

const grids = new Map(); // by id
let followedFocus = null;

const filterText = (id) => (id === "table-grid" && document.getElementById("table-filter")?.value) || "";

function datasource(id) {
  return {
    async getRows({ api, context, startRow, sortModel: [by], successCallback, failCallback }) {
      const focus = published.focus;
      const asked = { start: startRow, sort: by?.colId ?? "", order: by?.sort ?? "", filter: filterText(id) };
      const answer = shownId && (await lookUp(`rows/${shownId}/${context.source}`, asked));
      if (api.isDestroyed()) return;
      if (!answer) return failCallback();
      successCallback(answer.rows, answer.count);
      // The grid ignores an answer to a datasource that it has since replaced, and then has too few rows.
      if (focus === followedFocus || api.getDisplayedRowCount() !== answer.count) return;
      followedFocus = focus;
      if (answer.inFocus !== null) api.ensureIndexVisible(answer.inFocus);
    },
  };
}

memplan.connectGrid = (request, id) => {
  window.dash_ag_grid.getApiAsync(id).then((grid) => {
    if (grid.isDestroyed()) return;
    const choose = ({ data }) => data && change(data._changes);
    grids.set(id, grid);
    followedFocus = null;
    grid.addEventListener("rowClicked", choose);
    grid.addEventListener("cellKeyDown", (press) => press.event.key === "Enter" && choose(press));
    grid.setGridOption("datasource", datasource(id));
  });
};

/** Fetch the rows anew. A grid that was empty has no block to refresh, so it starts again. */
function refreshGrids() {
  for (const [id, grid] of grids) {
    if (grid.isDestroyed()) grids.delete(id);
    else if (grid.getDisplayedRowCount()) grid.refreshInfiniteCache();
    else grid.setGridOption("datasource", datasource(id));
  }
}

memplan.filterGrid = () => {
  const grid = grids.get("table-grid");
  if (grid && !grid.isDestroyed()) grid.setGridOption("datasource", datasource("table-grid"));
};
