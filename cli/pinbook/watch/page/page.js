// Names of runs and metrics reach the page only through textContent. Plotly, which reads tags
// in its labels, gets numbers alone.

const COLOURS = [
  "#1f77b4", "#e8710a", "#2ca02c", "#d62728", "#9467bd",
  "#8c564b", "#d6479f", "#5f6368", "#9a9b10", "#129eaf",
];
const POLL_MS = 500;
const CONFIG = {
  responsive: true,
  displaylogo: false,
  showTips: false,
  doubleClick: "autosize",
  modeBarButtons: [["zoom2d", "pan2d", "autoScale2d", "toImage"]],
};

const byId = (id) => document.getElementById(id);
const colour = (run) => COLOURS[run % COLOURS.length];
const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

const charts = new Map();
let version = null;
let viewChanged = false;
let dragging = false;
let wake = () => {};

class Chart {
  constructor(metric) {
    this.section = fromTemplate("chart");
    this.section.querySelector("h2").textContent = metric;
    this.plot = this.section.querySelector(".plot");
    this.log = this.section.querySelector("input");
    this.log.addEventListener("change", () => this.draw());
    this.curves = [];
    this.zoom = undefined;
    byId("charts").append(this.section);
    this.draw();
    this.plot.on("plotly_relayout", () => this.followZoom());
    // A chart also changes width when another one joins its row.
    new ResizeObserver(() => this.plot.isConnected && Plotly.Plots.resize(this.plot))
      .observe(this.section);
  }

  followZoom() {
    const { autorange, range } = this.plot.layout.xaxis;
    const zoom = autorange ? undefined : [...range];
    if (String(zoom) !== String(this.zoom)) {
      this.zoom = zoom;
      changeView();
    }
  }

  draw() {
    const curves = this.curves.filter((curve) => isShown(curve.run));
    const type = this.log.checked ? "log" : "linear";
    const axis = { gridcolor: "#eceff2", zeroline: false, automargin: true };
    Plotly.react(this.plot, curves.flatMap(traces), {
      margin: { l: 50, r: 10, t: 24, b: 40 },
      showlegend: false,
      hovermode: "x",
      // While its uirevision stays the same, an axis keeps the reader's zoom.
      xaxis: { ...axis, type: "linear", uirevision: "step", title: { text: "step", standoff: 4 } },
      yaxis: { ...axis, type, uirevision: type, exponentformat: "e", minorloglabels: "complete" },
      uirevision: "tools",
    }, CONFIG);
    this.section.querySelector(".latest").replaceChildren(...curves.map(latestValue));
  }

  remove() {
    Plotly.purge(this.plot);
    this.section.remove();
  }
}

function traces({ run, raw, smooth }) {
  const color = colour(run);
  const line = ({ steps, values }, role, extra) => ({
    x: steps, y: values, meta: role, mode: "lines", line: { color, width: 1.5 },
    hoverinfo: "x+y", ...extra,
  });
  const marks = (x, y, role, symbol) => ({
    x, y, meta: role, mode: "markers", marker: { color, symbol, size: 7 }, hoverinfo: "x+y",
  });
  const { steps, values, dots } = smooth ?? raw;
  const all = [
    line(raw, "raw", smooth ? { opacity: 0.25, hoverinfo: "skip" } : {}),
    marks(dots.map((i) => steps[i]), dots.map((i) => values[i]), "dots", "circle"),
    gapMarks(raw, color),
  ];
  return (smooth ? [...all, line(smooth, "smooth")] : all).filter((trace) => trace.x.length);
}

// One gap among a million points is narrower than a pixel, so a cross marks it too. It sits at
// the height of the last value before it.
function gapMarks({ steps, values }, color) {
  let height = values.find((value) => value !== null) ?? 1;
  const x = [];
  const y = [];
  values.forEach((value, i) => {
    height = value ?? height;
    if (value === null) {
      x.push(steps[i]);
      y.push(height);
    }
  });
  return {
    x, y, meta: "gaps", mode: "markers", hovertemplate: "not finite<extra></extra>",
    marker: { color, symbol: "x", size: 10, line: { color: "white", width: 1 } },
  };
}

function latestValue({ run, latest }) {
  const span = document.createElement("span");
  span.style.color = colour(run);
  span.textContent = latest === null ? "not finite" : Number(latest.toPrecision(4));
  return span;
}

function isShown(run) {
  return byId("runs").children[run].querySelector("input").checked;
}

function showRuns(runs) {
  const list = byId("runs");
  while (list.children.length > runs.length) list.lastChild.remove();
  runs.forEach(({ name, problem }, run) => {
    const item = list.children[run] ?? list.appendChild(fromTemplate("run"));
    item.style.color = item.style.accentColor = colour(run);
    item.querySelector(".name").textContent = name;
    item.querySelector(".problem").textContent = problem;
  });
}

function showCharts(answers) {
  const metrics = new Set(answers.map(({ metric }) => metric));
  for (const [metric, chart] of charts) {
    if (!metrics.has(metric)) {
      chart.remove();
      charts.delete(metric);
    }
  }
  for (const { metric, curves } of answers) {
    if (!charts.has(metric)) charts.set(metric, new Chart(metric));
    charts.get(metric).curves = curves;
    charts.get(metric).draw();
  }
}

// The slider counts nines: 1 is 0.9, and 3 is 0.999.
function smoothing() {
  const share = 10 ** -byId("smoothing").valueAsNumber;
  return Number((1 - share.toPrecision(2)).toFixed(4));
}

function changeView() {
  viewChanged = true;
  wake();
}

async function poll() {
  if (viewChanged) version = null;
  viewChanged = false;
  const zooms = Object.fromEntries([...charts].map(([metric, chart]) => [metric, chart.zoom]));
  const view = { smoothing: smoothing(), zooms, version };
  const response = await fetch(`data?${encodeURIComponent(JSON.stringify(view))}`);
  const answer = await response.json();
  // Redrawing would end a drag. The next poll brings the same points again.
  if (answer && !dragging) {
    showRuns(answer.runs);
    showCharts(answer.charts);
    version = answer.version;
  }
}

byId("smoothing").addEventListener("input", () => {
  byId("weight").textContent = smoothing();
  changeView();
});
byId("runs").addEventListener("change", () => charts.forEach((chart) => chart.draw()));
byId("charts").addEventListener("pointerdown", (event) => {
  dragging = event.button === 0;
}, true);
for (const end of ["pointerup", "pointercancel", "blur"]) {
  window.addEventListener(end, () => { dragging = false; });
}

for (;;) {
  const started = performance.now();
  try {
    if (!document.hidden || version === null) await poll();
    byId("status").textContent = "live";
  } catch (error) {
    byId("status").textContent = `not connected: ${error.message}`;
  }
  // Long runs are polled less often, so that the page leaves the processor to training.
  const pause = Math.min(Math.max(POLL_MS, 3 * (performance.now() - started)), 4 * POLL_MS);
  if (!viewChanged) {
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, pause);
    });
  }
}
