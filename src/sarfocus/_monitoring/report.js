"use strict";
// Text reaches the page only through textContent, so that a name is never markup.
const $ = selector => document.querySelector(selector);
const facts = JSON.parse($("#facts").textContent), series = facts.series;
const choices = new URLSearchParams(location.hash.slice(1));
const RELOAD_MS = 30000;
const RAMP = [[214, 47, 39], [253, 174, 97], [158, 204, 160], [116, 185, 232], [40, 96, 214]];

function add(parent, tag, attributes = {}, text = "") {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function choose(name, value) {
  choices.set(name, value);
  history.replaceState(null, "", "#" + choices);
}

const number = value => value === null ? "not measured" : (Math.abs(value) < 0.005 ? 0 : value).toFixed(2);
const date = seconds => new Date(1000 * seconds).toISOString().slice(0, 19).replace("T", " ");
const time = seconds => facts.dated ? `${date(seconds)} UTC` : `${+seconds.toFixed(3)} s`;
const unitFor = seconds => [[86400, "days"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];

function duration(seconds) {
  const [size, unit] = unitFor(seconds);
  return `${Math.round(Math.max(seconds, 0) / size)} ${unit}`;
}

function ticks(least, most) {
  const rough = (most - least) / 6, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find(each => each * power >= rough), values = [];
  for (let count = Math.ceil(least / step); count * step <= most; count++) values.push(+(count * step).toPrecision(12));
  return values;
}

// Draws both axes, and returns the functions that place a value along each.
function axes(svg, [left, right, top, bottom], [x0, x1], [y0, y1], xName, yName) {
  const x = value => left + (value - x0) / (x1 - x0) * (right - left);
  const y = value => bottom - (value - y0) / (y1 - y0) * (bottom - top);
  for (const value of ticks(x0, x1)) {
    add(svg, "line", {x1: x(value), x2: x(value), y1: top, y2: bottom + 4, stroke: "#e1e5ea"});
    add(svg, "text", {x: x(value), y: bottom + 17, "text-anchor": "middle"}, value);
  }
  for (const value of ticks(y0, y1)) {
    add(svg, "line", {x1: left - 4, x2: right, y1: y(value), y2: y(value), stroke: "#e1e5ea"});
    add(svg, "text", {x: left - 7, y: y(value) + 4, "text-anchor": "end"}, value);
  }
  add(svg, "text", {x: (left + right) / 2, y: bottom + 34, "text-anchor": "middle"}, xName);
  add(svg, "text", {transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle"}, yName);
  return [x, y];
}

function colour(share) {
  const place = 2 + 2 * Math.max(-1, Math.min(1, share)), below = Math.min(Math.floor(place), 3);
  return `rgb(${RAMP[below].map((each, i) => Math.round(each + (place - below) * (RAMP[below + 1][i] - each)))})`;
}

function pointsOf(set) {
  return set.id.map((id, i) => ({
    id, name: set.name?.[i], forecast: set.forecast?.[i], x: set.x_m[i], y: set.y_m[i], times: set.times_s,
    history: set.history[i], displacement: set.history[i].at(-1), velocity: set.velocity[i],
  }));
}

// The page works this out itself: the monitor that wrote it may have stopped since.
function showAge() {
  if (!series) return $("#age").textContent = "No scan yet";
  const age = Date.now() / 1000 - (facts.dated ? series.time_s : facts.arrived_s);
  $("#age").textContent = `Last scan ${duration(age)} ago`;
  $("#age").classList.toggle("stale", age > facts.silence_s);
}

function showEvents() {
  const conditions = [...facts.conditions].sort((a, b) => a.level.localeCompare(b.level));
  for (const each of conditions) {
    const since = each.time_s === null ? "" : ` raised at ${time(each.time_s)}`;
    add($("#conditions"), "p", {class: each.level}, `${each.level.toUpperCase()}${since}: ${each.message}`);
  }
  if (!conditions.length) add($("#conditions"), "p", {}, "No alarm at the last scan.");
  for (const each of facts.events) {
    const row = add($("#events tbody"), "tr", {class: each.level});
    for (const text of [each.time_s === null ? "" : time(each.time_s), each.level, each.message]) add(row, "td", {}, text);
  }
  $("#events").hidden = !facts.events.length;
}

function showMap(points) {
  const svg = $("#map"), quantity = $("#quantity").value, [x0, x1, y0, y1] = series.extent_m;
  const scale = 620 / Math.max(x1 - x0, y1 - y0), width = scale * (x1 - x0), height = scale * (y1 - y0);
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 ${width + 76} ${height + 50}`);
  const [x, y] = axes(svg, [58, 58 + width, 8, 8 + height], [x0, x1], [y0, y1], "x, m", "y, m");
  add(svg, "image", {href: `data:image/png;base64,${series.picture}`, x: 58, y: 8, width, height, preserveAspectRatio: "none"});

  // One stray point must not wash out the rest, nor noise fill the scale.
  const size = point => Math.abs(point[quantity] ?? 0), sorted = [...points].sort((a, b) => size(a) - size(b));
  const typical = sorted.length ? size(sorted.at(-1 - Math.floor(sorted.length / 500))) : 0;
  const most = +Math.max(typical, ...points.filter(each => each.name).map(size), 1).toPrecision(2);
  const radius = Math.max(2, Math.min(5, 120 / Math.sqrt(points.length)));
  for (const point of sorted) [point.left, point.top] = [x(point.x), y(point.y)];
  for (const point of sorted.filter(each => !each.name && each[quantity] !== null)) {
    add(svg, "circle", {cx: point.left, cy: point.top, r: radius, fill: colour(point[quantity] / most), "data-id": point.id});
  }
  for (const {place_m} of facts.conditions.filter(each => each.place_m && each.level === "alarm")) {
    add(svg, "circle", {cx: x(place_m[0]), cy: y(place_m[1]), r: 22, fill: "none", stroke: "#ff5449", "stroke-width": 2, "stroke-dasharray": 4});
  }
  for (const point of points.filter(each => each.name)) {
    const fill = point[quantity] === null ? "#10141b" : colour(point[quantity] / most), right = point.left > 58 + 0.7 * width;
    add(svg, "rect", {x: point.left - 5, y: point.top - 5, width: 10, height: 10, fill, stroke: "white", "stroke-width": 2});
    add(svg, "text", {class: "name", x: point.left + (right ? -10 : 10), y: point.top - 8, "text-anchor": right ? "end" : "start"}, point.name);
  }
  add(svg, "circle", {id: "marker", r: 0, fill: "none", stroke: "#ffd60a", "stroke-width": 2.5});
  $("#least").textContent = `−${most} towards`;
  $("#most").textContent = `+${most} away`;
  $("#ramp").style.background = `linear-gradient(to right, ${RAMP.map(each => `rgb(${each})`)})`;
}

function showHistory(point) {
  for (const [name, value] of [["cx", point.left], ["cy", point.top], ["r", 10]]) $("#marker").setAttribute(name, value);
  $("#chosen").textContent = `${point.name ?? `Stable point ${point.id}`} at x = ${+point.x.toPrecision(5)} m, y = ${+point.y.toPrecision(5)} m`;
  $("#details").textContent = point.velocity === null ? "No velocity at the last scan."
    : `${number(point.displacement)} mm, and ${number(point.velocity)} mm/h over the last ${duration(series.window_s)}. ${point.forecast ?? ""}`;
  const svg = $("#history"), start = point.times[0], span = Math.max(series.time_s - start, 1), [size, unit] = unitFor(span);
  const values = point.history.filter(each => each !== null), least = Math.min(-0.5, ...values), most = Math.max(0.5, ...values);
  const spare = (most - least) / 20;
  svg.replaceChildren();
  const [x, y] = axes(svg, [58, 548, 8, 228], [0, span / size], [least - spare, most + spare], `${unit} since ${time(start)}`, "mm away from the radar");
  let path = "";
  point.history.forEach((value, i) => {
    if (value === null) return;
    const [cx, cy] = [x((point.times[i] - start) / size), y(value)];
    path += `${(point.history[i - 1] ?? null) === null ? "M" : "L"}${cx} ${cy}`;
    add(svg, "circle", {cx, cy, r: values.length > 200 ? 1 : 2, fill: "#1558b0"});
  });
  add(svg, "path", {d: path, fill: "none", stroke: "#1558b0", "stroke-width": 1.5});
}

function showResults() {
  const named = pointsOf(series.named), stable = pointsOf(series.stable), points = [...named, ...stable];
  const fastest = set => set.reduce((a, b) => Math.abs(b.velocity ?? 0) > Math.abs(a.velocity ?? 0) ? b : a, set[0]);
  let chosen = points.find(each => String(each.id) === choices.get("point")) ?? fastest(named.length ? named : stable);
  const select = point => { choose("point", point.id); showHistory(chosen = point); };
  const redraw = () => { showMap(points); if (chosen) showHistory(chosen); };
  $("#results").hidden = false;
  $("#summary").textContent = `${series.scans} scans, the last at ${time(series.time_s)}`;
  const some = stable.length < series.stable_count ? `${stable.length} of ` : "";
  $("#shown").textContent = `${some}${series.stable_count} stable points. Click one for its history.`;
  $("#named").hidden = !named.length;
  for (const point of named) {
    const row = add($("#named tbody"), "tr");
    add(add(row, "td"), "button", {}, point.name).onclick = () => select(point);
    for (const value of [point.displacement, point.velocity]) add(row, "td", {}, number(value));
  }
  $("#quantity").value = choices.get("map") === "velocity" ? "velocity" : "displacement";
  $("#quantity").onchange = () => { choose("map", $("#quantity").value); redraw(); };
  $("#map").onclick = event => {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform($("#map").getScreenCTM().inverse());
    const distance = point => Math.hypot(point.left - at.x, point.top - at.y) - (point.name ? 3 : 0);
    if (points.length) select(points.reduce((a, b) => distance(b) < distance(a) ? b : a));
  };
  redraw();
}

$("#title").textContent = facts.title;
document.title = `${facts.conditions.some(each => each.level === "alarm") ? "ALARM: " : ""}${facts.title}`;
showEvents();
showAge();
if (series) showResults();
setInterval(showAge, 1000);
setTimeout(() => location.reload(), RELOAD_MS);
