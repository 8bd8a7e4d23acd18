// Draws the page's plots. Users' text goes through textContent, or through asText() for plotly.
"use strict";

const PALETTE = ["#1f5fbf", "#e8710a", "#1b8a5a", "#b8327f", "#2aa9c9", "#6b5b3e", "#7b52d1", "#9aa000"];
const TONES = { pass: "#1b7a43", fail: "#c62828", marginal: "#c98a00", error: "#4d5566" };
const CONFIG = { displayModeBar: false, responsive: true, showTips: false };
const BINS = 700; // about a plot's width in pixels
const ZOOM_S = 2; // either side of a moment

const pageStyle = getComputedStyle(document.body);
const colour = (name) => pageStyle.getPropertyValue(`--${name}`).trim();
// Beyond the palette, steps of the golden angle keep the hues apart.
const jointColour = (k) => PALETTE[k] ?? `hsl(${Math.round(k * 137.5) % 360}, 70%, ${k % 2 ? 28 : 62}%)`;

/** plotly reads a subset of HTML in every label, and %{...} in hover templates. */
const asText = (text) => text.replace(/[&<>%]/g, (c) => `&#${c.charCodeAt(0)};`);

async function unpack(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let k = 0; k < bytes.length; k++) bytes[k] = binary.charCodeAt(k);
  const stream = new DecompressionStream("gzip");
  const writer = stream.writable.getWriter();
  writer.write(bytes);
  writer.close();
  const reader = stream.readable.getReader();
  const decoder = new TextDecoder();
  let text = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    text += decoder.decode(part.value, { stream: true });
  }
  return text;
}

function add(parent, tag, className = "", text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  element.textContent = text;
  return element;
}

function layout(xaxis, yaxis, rest) {
  const axis = { gridcolor: "#edf0f4", zerolinecolor: "#cfd5de", linecolor: "#cfd5de" };
  return {
    font: { family: pageStyle.fontFamily, size: 11, color: colour("muted") },
    hoverlabel: { bgcolor: "#fff", bordercolor: "#cfd5de", font: { color: colour("ink") }, namelength: -1 },
    xaxis: { ...axis, showline: true, ...xaxis },
    yaxis: { ...axis, ...yaxis },
    ...rest,
  };
}

/** The part of a time axis that is in view, in bins that keep their extremes. */
class View {
  constructor(time, [from, to]) {
    const after = time.findIndex((t) => t > to);
    this.first = Math.max(time.findIndex((t) => t >= from) - 1, 0);
    this.end = after < 0 ? time.length : after + 1;
    this.step = Math.max(Math.ceil((this.end - this.first) / BINS), 2);
    this.x = this.pairs(time);
  }

  /** Two values a bin: its extremes in their order, or `pick` of them twice. */
  pairs(values, pick) {
    const result = [];
    for (let start = this.first; start < this.end; start += this.step) {
      const last = Math.min(start + this.step, this.end) - 1;
      let [low, high] = [start, last];
      if (this.step > 2) {
        for (let k = start; k <= last; k++) {
          if (values[k] === null) continue;
          if (values[low] === null || values[k] < values[low]) low = k;
          if (values[high] === null || values[k] > values[high]) high = k;
        }
      }
      const pair = [values[Math.min(low, high)], values[Math.max(low, high)]];
      result.push(...(pick && this.step > 2 && pair[0] !== null ? pair.map(() => pick(...pair)) : pair));
    }
    return result;
  }

  line(name, values, color, style = {}) {
    const y = this.pairs(values);
    // A reading between two gaps has no line, so it gets a dot.
    const isAlone = (value, k) => value !== null && (y[k - 1] ?? y[k + 1] ?? null) === null;
    const dots = y.some(isAlone) && { mode: "lines+markers", marker: { size: y.map((v, k) => 3 * isAlone(v, k)), line: { width: 0 } } };
    return { name: asText(name), x: this.x, y, mode: "lines", hoverinfo: "x+y+name", line: { color, width: 1.3, ...style }, ...dots };
  }

  /** One polygon for each stretch where both edges are known. */
  band(lower, upper) {
    const [low, high] = [this.pairs(lower, Math.min), this.pairs(upper, Math.max)];
    const [x, y] = [[], []];
    for (let start = 0, k = 0; k <= low.length; k++) {
      if (k < low.length && low[k] !== null) continue;
      const times = this.x.slice(start, k);
      x.push(...times, ...times.reverse(), null);
      y.push(...high.slice(start, k), ...low.slice(start, k).reverse(), null);
      start = k + 1;
    }
    return { x, y, mode: "none", fill: "toself", fillcolor: colour("band"), hoverinfo: "skip" };
  }
}

/** One recording's plots, which share a time range. */
class Run {
  constructor(article, data) {
    this.data = data;
    this.whole = [data.time[0], Math.max(data.time.at(-1), data.time[0] + 0.01)];
    this.range = this.whole;
    this.panels = [];
    this.hiddenJoints = new Set();
    const [joints, signals] = [".joints", ".signals"].map((name) => article.querySelector(name));
    joints.classList.toggle("single", data.joints.length === 1);
    data.joints.forEach((joint) => this.addJoint(joints, joint));
    const marksOn = (id) => data.marks.filter((mark) => mark.panel === id);
    for (const signal of data.signals) {
      const traces = (view) =>
        signal.joints
          .map((values, k) => view.line(data.joints[k].name, values, jointColour(k), { width: 1.1 }))
          .filter((_, k) => !this.hiddenJoints.has(k));
      this.addPanel(signals, signal.title, { traces, marks: marksOn(signal.id), leastSpan: signal.least_span });
    }
    for (const { id, title, values } of data.timing) {
      const traces = (view) => [view.line(id, values, colour("muted"), { width: 1 })];
      this.addPanel(signals, title, { traces, marks: marksOn(id), yaxis: { rangemode: "tozero" }, leastSpan: 0 });
    }
    if (data.joints.length > 1 && data.signals.length) this.addToggles(article.querySelector(".toggles"));
  }

  addJoint(grid, joint) {
    const edge = (sign, centre) =>
      joint.band.map((half, k) => (half === null || centre?.[k] === null ? null : (centre?.[k] ?? 0) + sign * half));
    const [aroundShadow, aroundZero] = [joint.shadow, null].map((centre) => [edge(-1, centre), edge(1, centre)]);
    const marks = this.data.marks.filter((mark) => mark.joint === joint.name || !(mark.joint || mark.panel));
    const position = this.addPanel(grid, joint.name, {
      joint,
      marks,
      leastSpan: 4,
      traces: (view) => [
        view.band(...aroundShadow),
        {
          ...view.line("command", joint.command, colour("command"), { dash: "dot", width: 1.2 }),
          text: view.x.map((t) => this.segmentAt(t)),
          hovertemplate: "%{y}%{text}",
        },
        view.line("shadow", joint.shadow, colour("shadow")),
        view.line("real", joint.real, colour("real")),
      ],
    });
    add(position, "span", "", "position, °");
    const own = marks.find((mark) => mark.joint);
    if (own) add(position, "span", `chip ${own.tone}`, own.tone);
    const error = this.addPanel(grid, "", {
      joint,
      marks,
      leastSpan: 1,
      traces: (view) => [view.band(...aroundZero), view.line("error", joint.error, colour("ink"), { width: 1 })],
    });
    add(error, "span", "", "real − shadow, °");
    add(error, "span", "aside-text", joint.summary);
  }

  segmentAt(time) {
    const label = this.data.segments.findLast(([start]) => start <= time)?.[1];
    return label ? ` (${asText(label)})` : " ";
  }

  /** Returns the caption. */
  addPanel(grid, title, panel) {
    const figure = add(grid, "figure");
    const caption = add(figure, "figcaption", "", title);
    this.panels.push({ ...panel, element: add(figure, "div", "plot") });
    return caption;
  }

  addToggles(legend) {
    this.data.joints.forEach((joint, k) => {
      const button = add(legend, "button");
      add(button, "i").style.color = jointColour(k);
      button.append(joint.name);
      button.setAttribute("aria-pressed", true);
      button.onclick = () => {
        if (!this.hiddenJoints.delete(k)) this.hiddenJoints.add(k);
        button.setAttribute("aria-pressed", !this.hiddenJoints.has(k));
        this.draw();
      };
    });
  }

  async draw(range = this.range) {
    const [from, to] = [Math.max(range[0], this.whole[0]), Math.min(range[1], this.whole[1])];
    this.range = from < to ? [from, to] : this.whole;
    document.getElementById("zoom-out").hidden = this.range.every((t, k) => t === this.whole[k]);
    const view = new View(this.data.time, this.range);
    await Promise.all(this.panels.map((panel) => this.drawPanel(panel, view)));
  }

  async drawPanel(panel, view) {
    const marks = panel.marks.filter((mark) => mark.time_s >= this.range[0] && mark.time_s <= this.range[1]);
    const xaxis = { range: [...this.range], ticksuffix: " s", hoverformat: ".2f", zeroline: false };
    const isNew = !panel.element.layout;
    const traces = panel.traces(view);
    await Plotly.react(
      panel.element,
      traces,
      layout(xaxis, { fixedrange: true, nticks: 6, ...panel.yaxis, ...atLeast(panel.leastSpan, traces) }, {
        margin: { l: 44, r: 14, t: 8, b: 22 },
        showlegend: false,
        hovermode: "x unified",
        shapes: this.shapes(panel, marks),
        annotations: flags(marks),
      }),
      { ...CONFIG, doubleClick: false },
    );
    if (!isNew) return;
    panel.element.on("plotly_doubleclick", () => this.draw(this.whole));
    panel.element.on("plotly_relayout", (change) => {
      if (Object.keys(change).some((key) => key.startsWith("xaxis.range"))) this.draw(panel.element.layout.xaxis.range);
    });
  }

  shapes({ joint }, marks) {
    const [from, to] = this.range;
    const pixel = (to - from) / BINS;
    const shape = (path, style) => (path ? [{ type: "path", path, yref: "paper", layer: "below", ...style }] : []);
    const lines = (times, line) => shape(times.map((t) => `M${t},0L${t},1`).join(""), { line });
    const areas = (spans = [], name) => {
      const merged = [];
      for (const [start, end] of spans.filter((span) => span[1] >= from && span[0] <= to)) {
        if (merged.length && start <= merged.at(-1)[1]) merged.at(-1)[1] = Math.max(merged.at(-1)[1], end);
        else merged.push([start, Math.max(end, start + 1.5 * pixel)]);
      }
      const path = merged.map(([a, b]) => `M${a},0L${a},1L${b},1L${b},0Z`).join("");
      return shape(path, { name, fillcolor: colour(name), line: { width: 0 } });
    };
    const segments = this.data.segments.map(([start]) => start).filter((t) => t > from && t < to);
    return [
      ...areas(joint?.unscored, "unscored"),
      ...areas(joint?.lost, "lost"),
      ...lines(segments.length <= 40 ? segments : [], { color: "#b9c1cc", width: 1, dash: "dot" }),
      ...Object.entries(TONES).flatMap(([tone, color]) =>
        lines(marks.filter((mark) => mark.tone === tone).map((mark) => mark.time_s), { color, width: 1.2 }),
      ),
    ];
  }
}

/** A range of `span` for traces that would fill less, so that a signal's last bit is not blown up. */
function atLeast(span, traces) {
  let [low, high] = [Infinity, -Infinity];
  for (const y of traces.flatMap((trace) => trace.y)) {
    if (y !== null) [low, high] = [Math.min(low, y), Math.max(high, y)];
  }
  const middle = (low + high) / 2;
  return high >= low && high - low < span ? { range: [middle - 0.55 * span, middle + 0.55 * span] } : {};
}

/** A pointer above each marked moment, which tells on hover what happened there. */
function flags(marks) {
  const byTime = new Map();
  for (const mark of marks.slice(0, 40)) byTime.set(mark.time_s, [...(byTime.get(mark.time_s) ?? []), mark]);
  return [...byTime].map(([x, here]) => ({
    x,
    y: 1,
    yref: "paper",
    xanchor: "center",
    yanchor: "middle",
    text: "▼",
    showarrow: false,
    font: { color: TONES[here[0].tone], size: 12 },
    hovertext: here.map((mark) => asText(mark.text)).join("<br>"),
  }));
}

const asLines = (text) => text.split("\n").map(asText).join("<br>");

function chartTrace(line, k, isBars) {
  const color = TONES[line.colour] ?? (line.colour === "" ? colour("command") : jointColour(line.colour ?? k));
  const hasLine = line.dash !== "none";
  const hasMarkers = line.markers ?? (line.x.length <= 40 || !hasLine);
  return {
    name: asText(line.name),
    showlegend: line.name !== "",
    x: isBars ? line.x.map(asText) : line.x,
    y: line.y,
    marker: { color, size: hasLine ? 5 : 8 },
    ...(line.hover.length && { hovertext: line.hover.map(asLines), hoverinfo: "text" }),
    ...(isBars
      ? { type: "bar", texttemplate: "%{y:.2f}", textposition: "outside", cliponaxis: false }
      : {
          mode: [hasLine && "lines", hasMarkers && "markers"].filter(Boolean).join("+") || "none",
          line: { color, width: 1.5, dash: hasLine ? line.dash : "solid" },
        }),
  };
}

const zoomGroups = new Map();

/** Gives the other plots of the group the x range that the user gave this one. */
function linkZoom(plot, name) {
  const group = zoomGroups.get(name) ?? zoomGroups.set(name, { plots: [], isBusy: false }).get(name);
  group.plots.push(plot);
  plot.on("plotly_relayout", async (change) => {
    if (group.isBusy || !Object.keys(change).some((key) => key.startsWith("xaxis."))) return;
    const { autorange, range } = plot.layout.xaxis;
    const same = () => (autorange ? { "xaxis.autorange": true } : { "xaxis.range": [...range] });
    group.isBusy = true;
    await Promise.all(group.plots.filter((each) => each !== plot).map((each) => Plotly.relayout(each, same())));
    group.isBusy = false;
  });
}

async function drawChart(figure) {
  const chart = JSON.parse(await unpack(figure.dataset.packed));
  const traces = chart.lines.map((line, k) => chartTrace(line, k, chart.style === "bars"));
  const title = (text) => ({ title: { text: asText(text), standoff: 6 }, automargin: true });
  const type = { bars: "category", log_x: "log", lines: "linear" }[chart.style];
  const xaxis = { ...title(chart.x_label), type, ...(type === "log" && { dtick: "D2", minorloglabels: "complete" }) };
  const yaxis = {
    ...title(chart.y_label ?? ""),
    ...atLeast(chart.least_span, traces),
    visible: chart.y_label !== null,
    fixedrange: chart.zoom_group !== "",
  };
  const color = (marker) => TONES[marker.tone] ?? colour("muted");
  const rest = {
    margin: { l: 50, r: 14, t: chart.markers.length ? 20 : 14, b: chart.x_label ? 36 : 22 },
    showlegend: chart.legend,
    bargap: traces[0]?.x.length > 2 ? 0.3 : 0.7,
    shapes: chart.markers.map((marker) => ({
      ...{ type: "line", x0: marker.x, x1: marker.x, y0: 0, y1: 1, yref: "paper", layer: "below" },
      line: { color: color(marker), width: 1, dash: "dot" },
    })),
    annotations: chart.markers.map((marker) => ({
      ...{ x: type === "log" ? Math.log10(marker.x) : marker.x, y: 1, yref: "paper", yanchor: "bottom", showarrow: false },
      xanchor: marker.label.length > 1 ? "left" : "center", // words leave room for a sign before them
      text: asText(marker.label),
      font: { color: color(marker) },
      ...(marker.text && { hovertext: asLines(marker.text) }),
    })),
  };
  const plot = add(figure, "div", "plot");
  plot.style.height = `${chart.height_px}px`;
  await Plotly.newPlot(plot, traces, layout(xaxis, yaxis, rest), CONFIG);
  if (chart.zoom_group) linkZoom(plot, chart.zoom_group);
}

const articles = [...document.querySelectorAll(".run")];
const runs = new Map();
let shownRun = null;

function listContents() {
  const contents = document.querySelector(".contents");
  contents.replaceChildren();
  for (const heading of document.querySelectorAll(":is(main, .run:not([hidden])) > section h2")) {
    add(contents, "button", "", heading.firstChild.textContent.trim()).onclick = () =>
      heading.closest("section").scrollIntoView();
  }
}

/** Only the recording in view is drawn, so that a page of many opens as quickly as one of one. */
async function showRun(index, range) {
  const article = articles[index];
  articles.forEach((each) => (each.hidden = each !== article));
  document.querySelectorAll(".runs a").forEach((link, k) => link.classList.toggle("shown", k === index));
  if (!runs.has(index)) {
    runs.set(index, unpack(article.dataset.packed).then((text) => new Run(article, JSON.parse(text))));
    await Promise.all([...article.querySelectorAll(".chart")].map(drawChart));
  } else {
    dispatchEvent(new Event("resize")); // hidden plots have missed any
  }
  listContents();
  shownRun = await runs.get(index);
  await shownRun.draw(range);
}

async function start() {
  add(document.head, "script", "", await unpack(document.getElementById("plotly").textContent));
  await Promise.all([...document.querySelectorAll("main > section .chart")].map(drawChart));
  if (articles.length) await showRun(0);
  document.getElementById("zoom-out").onclick = () => shownRun.draw(shownRun.whole);
  document.addEventListener("click", async (event) => {
    const link = event.target.closest("a[data-run]");
    if (!link) return;
    event.preventDefault();
    const [index, time] = [Number(link.dataset.run), Number(link.dataset.time)];
    await showRun(index, Number.isFinite(time) ? [time - ZOOM_S, time + ZOOM_S] : undefined);
    const cells = [...(link.closest("tr")?.cells ?? [])].map((cell) => cell.textContent);
    const panel = shownRun.panels.find(({ joint }) => cells.includes(joint?.name));
    if (!link.closest("nav")) (panel?.element.parentNode ?? articles[index]).scrollIntoView();
  });
  document.body.dataset.drawn = "yes";
}

start().catch((error) => {
  const notice = add(document.querySelector("header"), "p", "note", `The plots could not be drawn: ${error}`);
  notice.style.color = TONES.fail;
  throw error;
});
