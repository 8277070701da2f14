// The boundary explorer. User-supplied names are inserted only as text, never as HTML.

const root = document.currentScript.parentElement;
const data = JSON.parse(root.querySelector('script[type="application/json"]').textContent);
const getPart = (name) => root.querySelector(`[data-part="${name}"]`);
const getField = (name) => root.querySelector(`[name="${name}"]`);
const svg = root.querySelector("svg");
const frame = Object.fromEntries(["x", "y", "width"].map((name) => [name, +svg.querySelector("rect").getAttribute(name)]));
const CALLS = ["negative", "positive"];
const HINT = "Hover over a sample, tap it, or focus the map and press the arrow keys, to show its details.";
const MIN_AGREEMENT = 0.8; // Below this fraction of agreeing repeats, a call is uncertain.
let population, map, points, selectedPoint;

const toLogScale = (abundance) => Math.log1p(Math.max(abundance, 0) / data.pseudoAbundance) / Math.log1p(1 / data.pseudoAbundance);
const toAxisCoordinate = (abundance) => (getField("axes").value === "log" ? toLogScale(abundance) : abundance);
const toViewBox = (x, y) => [frame.x + frame.width * x, frame.y + frame.width * (1 - y)];
const projectPoint = (x, y) => toViewBox(toAxisCoordinate(x), toAxisCoordinate(y));
const formatPoint = ([x, y]) => `${x.toFixed(2)} ${y.toFixed(2)}`;
const formatPercent = (abundance) => `${+(100 * abundance).toPrecision(3)}%`;
const truncateLabel = (name) => (name.length > 48 ? `${name.slice(0, 47)}…` : name);

function appendSvgElement(parent, tag, attributes, text = "") {
  const element = document.createElementNS(svg.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  parent.append(element);
}

// Straight edges curve on log axes, so bisect until the error is below 0.1 pixel.
function formatEdge(from, to, depth = 0) {
  const middle = [(from[0] + to[0]) / 2, (from[1] + to[1]) / 2];
  const [a, m, b] = [from, middle, to].map((vertex) => projectPoint(vertex[0], vertex[1]));
  const area = Math.abs((b[0] - a[0]) * (m[1] - a[1]) - (b[1] - a[1]) * (m[0] - a[0]));
  if (depth > 16 || area <= 0.1 * Math.hypot(b[0] - a[0], b[1] - a[1])) return `L${formatPoint(b)}`;
  return formatEdge(from, middle, depth + 1) + formatEdge(middle, to, depth + 1);
}

const listEdges = (polygon) => polygon.map((vertex, index) => [vertex, polygon[(index + 1) % polygon.length]]);
const formatMoveTo = (vertex) => `M${formatPoint(projectPoint(vertex[0], vertex[1]))}`;
const formatPolygons = (polygons) =>
  polygons
    .filter((polygon) => polygon.length)
    .map((polygon) => formatMoveTo(polygon[0]) + listEdges(polygon).map(([from, to]) => formatEdge(from, to)).join("") + "Z")
    .join("");
const getClassifiedPoints = (classes) => points.filter((point) => classes[point.index] !== "-");

function drawRegions(layer) {
  const cells = points.map((_, index) => buildVoronoiCell(points, index));
  const positiveCells = cells.filter((_, index) => map.classes[index] === "1");
  const [triangle, positive] = [formatPolygons([TRIANGLE]), formatPolygons(positiveCells)];
  appendSvgElement(layer, "path", { class: "negative", d: triangle });
  appendSvgElement(layer, "path", { class: "positive", d: positive });
  root.style.setProperty("--repeats", map.repeats.length);
  for (const classes of map.repeats) {
    const sites = getClassifiedPoints(classes);
    const repeatCells = sites.flatMap((point, index) => (classes[point.index] === "1" ? [buildVoronoiCell(sites, index)] : []));
    appendSvgElement(layer, "path", { class: "disagreement", d: positive + formatPolygons(repeatCells) });
  }
  const supportedCells = cells.map((polygon, index) => clipToRadius(polygon, points[index], data.maxDistance));
  appendSvgElement(layer, "path", { class: "extrapolation", d: triangle + formatPolygons(supportedCells) });
  const border = positiveCells.flatMap(listEdges).filter(([from]) => map.classes[from[2]] === "0");
  appendSvgElement(layer, "path", { class: "line", d: border.map(([from, to]) => formatMoveTo(from) + formatEdge(from, to)).join("") });
}

function drawSamples(layer) {
  const markers = { "negative-sample": "m-2.2 0a2.2 2.2 0 1 0 4.4 0a2.2 2.2 0 1 0-4.4 0", "positive-sample": "m0-3l2.8 5h-5.6z" };
  Object.entries(markers).forEach(([name, marker], label) => {
    const shown = points.filter((point) => point.samples.some((index) => +data.labels[population.rows[index]] === label));
    appendSvgElement(layer, "path", { class: name, d: shown.map((point) => formatMoveTo([point.x, point.y]) + marker).join("") });
  });
}

function drawAxes(layer) {
  for (const [label, coordinate] of data.ticks[getField("axes").value]) {
    const [xTick, yTick] = [toViewBox(coordinate, 0), toViewBox(0, coordinate)];
    appendSvgElement(layer, "path", { class: "line", d: `M${formatPoint(xTick)}v6M${formatPoint(yTick)}h-6` });
    appendSvgElement(layer, "text", { x: xTick[0], y: xTick[1] + 18 }, label);
    appendSvgElement(layer, "text", { class: "left", x: yTick[0] - 8, y: yTick[1] + 3 }, label);
  }
  const [x, y] = toViewBox(0.5, 0.5);
  appendSvgElement(layer, "text", { x, y: frame.y + frame.width + 36 }, truncateLabel(map.x));
  appendSvgElement(layer, "text", { transform: `translate(10 ${y}) rotate(-90)` }, truncateLabel(map.y));
}

function showMap() {
  const previousMap = map;
  map = population.maps[getField("pair").selectedIndex];
  for (const name of ["x", "y"]) if (map[name] !== previousMap?.[name]) getField(name).value = "";
  getPart("scores").textContent = map.text;
  getPart("viewer").hidden = !map.columns;
  if (!map.columns) return;
  points = groupByCoordinates(...map.columns.map((column) => population.rows.map((row) => data.abundances[column][row])));
  getPart("name-x").textContent = `${map.x}, %`;
  getPart("name-y").textContent = `${map.y}, %`;
  getPart("map").replaceChildren();
  getPart("axes").replaceChildren();
  drawAxes(getPart("axes"));
  drawRegions(getPart("map"));
  drawSamples(getPart("map"));
  showSample(null);
  showCall();
}

function showPopulation() {
  population = data.populations[getField("population").selectedIndex];
  const previousPairIndex = population.maps.findIndex((other) => other.x === map?.x && other.y === map?.y);
  const formatPairName = (entry) => (entry.x ? `${entry.x} vs ${entry.y}` : "No pair") + (entry.isSelected ? " (best)" : "");
  getField("pair").replaceChildren(...population.maps.map((entry) => new Option(formatPairName(entry))));
  getField("pair").selectedIndex = Math.max(previousPairIndex, 0);
  showMap();
}

// Parse a percentage with a decimal point or comma. Return { abundance }, { error }, or {} for empty text.
function parsePercentage(input) {
  const text = input.normalize("NFKC").trim();
  if (!text) return {};
  const match = /^([-−+]?)(\d+[.,]?\d*|[.,]\d+)(?:e([-+]?\d{1,3}))?\s*%?$/i.exec(text);
  if (!match) {
    const cause = /[/⁄]/.test(text) ? "is a fraction" : /[.,].*[.,]/.test(text) ? "has more than one decimal separator" : "is not a number";
    return { error: `“${input.trim()}” ${cause}. Type a percentage, such as 1.5 or 1,5.` };
  }
  const [, sign, digits, exponent = 0] = match;
  // Shifting the decimal exponent gives exactly the float that Python parses; dividing by 100 may not.
  const abundance = Number(`${digits.replace(",", ".")}e${exponent - 2}`);
  if (abundance && sign && sign !== "+") return { error: "an abundance cannot be below 0." };
  return abundance > 1 ? { error: "an abundance cannot be more than 100%." } : { abundance };
}

function showCall() {
  const call = getPart("call");
  const inputs = ["x", "y"].map((name) => ({ name, ...parsePercentage(getField(name).value) }));
  for (const { name, error } of inputs) getField(name).setAttribute("aria-invalid", Boolean(error));
  getPart("cross").removeAttribute("d");
  const invalidInput = inputs.find((input) => input.error);
  if (invalidInput) return call.replaceChildren(`No call. ${map[invalidInput.name]}: ${invalidInput.error}`);
  const [x, y] = inputs.map((input) => input.abundance);
  if (Number.isNaN(x + y)) return call.replaceChildren("Type both abundances, in percent of the sample, to see the call.");
  if (x + y > 1 + 1e-9) return call.replaceChildren("No call. The abundances sum to more than 100%.");
  const [verdict, evidence] = describeCall(x, y);
  call.replaceChildren(Object.assign(document.createElement("strong"), { textContent: verdict }), ` ${evidence}`);
  getPart("cross").setAttribute("d", `M${formatPoint(projectPoint(x, y))}m-5-5l10 10m0-10l-10 10`);
}

// Return the verdict at (x, y) and the evidence for it.
function describeCall(x, y) {
  const { point, distance } = findNearest(points, x, y);
  const predictedClass = map.classes[point.index];
  const agreeingCount = map.repeats.filter((classes) => classes[findNearest(getClassifiedPoints(classes), x, y).point.index] === predictedClass).length;
  const mapCall = `${data.outcome} ${CALLS[predictedClass]}`;
  const agreement = `${agreeingCount} of ${map.repeats.length} repeats agree`;
  const doubts = [
    agreeingCount < MIN_AGREEMENT * map.repeats.length && agreement,
    distance > data.maxDistance && "no sample is nearby",
  ].filter(Boolean);
  return doubts.length ? ["Uncertain.", `The map gives ${mapCall}, but ${doubts.join(" and ")}.`] : [`${mapCall}.`, `${agreement}.`];
}

function showSample(point) {
  selectedPoint = point;
  getPart("ring").setAttribute("visibility", point ? "visible" : "hidden");
  if (!point) return getPart("sample").replaceChildren(HINT);
  const [cx, cy] = projectPoint(point.x, point.y);
  getPart("ring").setAttribute("cx", cx);
  getPart("ring").setAttribute("cy", cy);
  const rows = point.samples.map((index) => population.rows[index]);
  const names = rows.slice(0, 3).map((row) => data.samples[row]).join(", ");
  const positiveLabelCount = rows.filter((row) => data.labels[row] === "1").length;
  const positiveCallCount = point.samples.filter((index) => population.calls[index] === "1").length;
  getPart("sample").textContent = [
    rows.length > 3 ? `${names} and ${rows.length - 3} more` : names,
    `${map.x}: ${formatPercent(point.x)}`,
    `${map.y}: ${formatPercent(point.y)}`,
    rows.length > 1
      ? `${positiveLabelCount} of ${rows.length} labelled ${data.outcome}; the full model calls ${positiveCallCount} positive.`
      : `Labelled ${positiveLabelCount ? "" : "not "}${data.outcome}; the full model calls it ${CALLS[positiveCallCount]}.`,
  ].join("\n");
}

function handlePointer(event) {
  const pointer = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  const projectedPoints = points.map((point) => {
    const [x, y] = projectPoint(point.x, point.y);
    return { x, y, source: point };
  });
  const { point, distance } = findNearest(projectedPoints, pointer.x, pointer.y);
  showSample(distance < (event.pointerType === "touch" ? 24 : 12) ? point.source : null);
}

// The arrow keys step through the points in the order of x.
function handleKey(event) {
  const step = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1 }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  showSample(points.at(selectedPoint ? (selectedPoint.index + step) % points.length : Math.min(step, 0)));
}

getField("population").append(...data.populations.map((entry) => new Option(entry.name)));
getField("population").addEventListener("change", showPopulation);
for (const name of ["pair", "axes"]) getField(name).addEventListener("change", showMap);
for (const name of ["x", "y"]) getField(name).addEventListener("input", showCall);
for (const name of ["pointermove", "pointerdown"]) svg.addEventListener(name, handlePointer);
svg.addEventListener("keydown", handleKey);
showPopulation();
