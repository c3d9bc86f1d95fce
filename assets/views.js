// What the charts and the grids do when they are clicked, dragged or pointed at.

/** Ask the server what lies at a point of a chart; a figure's `meta` names the chart and its plan. */
async function pointedAt({ xvals, yvals }, { layout: { meta } }) {
  if (!meta || !xvals) return null;
  const response = await fetch(`api/point/${meta.shown}/${meta.chart}/${xvals[0]}/${yvals[0]}${location.search}`);
  return response.ok ? response.json() : null;
}

memplan.clicked = (event, figure) => {
  if (event) pointedAt(event, figure).then((found) => found && change(found.changes));
};

memplan.dragged = (event, { layout: { meta } }) => {
  const changes = {};
  for (const axis of ["x", "y"]) {
    const ends = [0, 1].map((end) => event?.[`${axis}axis.range[${end}]`]);
    if (meta?.[axis] && ends[0] !== undefined) changes[meta[axis]] = ends.map((end) => end.toFixed(1)).join("~");
  }
  if (meta && event?.["xaxis.autorange"]) Object.assign(changes, { steps: null, bytes: null });
  if (Object.keys(changes).length) change(changes);
};

// Buffers have no tooltips of their own, because a large plan is drawn as one picture.
let pointer = { clientX: 0, clientY: 0 };
let latestHover = null;

function showTooltip(lines) {
  const tooltip = document.getElementById("tooltip");
  tooltip.hidden = !lines.length;
  tooltip.replaceChildren(...lines.map((textContent) => Object.assign(document.createElement("div"), { textContent })));
  tooltip.style.left = `${Math.min(pointer.clientX + 14, innerWidth - tooltip.offsetWidth - 8)}px`;
  tooltip.style.top = `${Math.min(pointer.clientY + 14, innerHeight - tooltip.offsetHeight - 8)}px`;
}

memplan.hovered = (event, figure) => {
  clearTimeout(latestHover);
  if (!event || !figure.layout.hoveranywhere || event.points.length) return hideTooltip();
  const hover = (latestHover = setTimeout(async () => {
    const found = await pointedAt(event, figure);
    if (hover === latestHover) showTooltip(found?.lines ?? []);
  }, 40));
};

function hideTooltip() {
  clearTimeout(latestHover);
  latestHover = null;
  document.getElementById("tooltip").hidden = true;
}

document.addEventListener("mousemove", (event) => {
  pointer = event;
  if (latestHover !== null && (event.buttons || !event.target.closest?.(".draglayer"))) hideTooltip();
});
document.addEventListener("scroll", hideTooltip);

function withGrid(id, act) {
  if (!id) return;
  window.dash_ag_grid.getApiAsync(id).then(
    (grid) => grid.isDestroyed() || act(grid),
    () => {}, // its page was left before it had started
  );
}

memplan.refreshGrid = (shown, focus, zoom, id) => withGrid(id, (grid) => grid.refreshInfiniteCache());

memplan.refillGrid = (text, id) =>
  withGrid(id, (grid) => {
    grid.setRowCount(1, false);
    grid.purgeInfiniteCache();
  });

memplan.showRow = (row, id) =>
  withGrid(id, (grid) => row !== null && row < grid.getDisplayedRowCount() && grid.ensureIndexVisible(row));

const chooseRow = ({ data }) => data && change(data._changes);

window.dashAgGridFunctions = {
  chooseRow,
  chooseRowOnEnter: (params) => params.event.key === "Enter" && chooseRow(params),
};
