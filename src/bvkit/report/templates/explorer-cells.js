// Voronoi geometry of a boundary map, in relative abundance. It mirrors bvkit.model.boundary and bvkit.kernels.voronoi.

const TRIANGLE = [[0, 0, -1], [1, 0, -1], [0, 1, -1]];

// Group samples with equal coordinates into points, sorted by x and then y.
function groupByCoordinates(xs, ys) {
  const points = [];
  for (const sample of [...xs.keys()].sort((a, b) => xs[a] - xs[b] || ys[a] - ys[b])) {
    const last = points.at(-1);
    if (last && last.x === xs[sample] && last.y === ys[sample]) last.samples.push(sample);
    else points.push({ x: xs[sample], y: ys[sample], index: points.length, samples: [sample] });
  }
  return points;
}

// Ties resolve to the first point.
function findNearest(points, x, y) {
  let best = null;
  let minSquaredDistance = Infinity;
  for (const point of points) {
    const squaredDistance = (x - point.x) * (x - point.x) + (y - point.y) * (y - point.y);
    if (squaredDistance < minSquaredDistance) [best, minSquaredDistance] = [point, squaredDistance];
  }
  return { point: best, distance: Math.sqrt(minSquaredDistance) };
}

// Clip `polygon` to the half-plane nearer to `site` than to site + (dx, dy).
// A vertex is [x, y, index of the neighbor across its outgoing edge].
function clipPolygon(polygon, site, dx, dy, neighborIndex) {
  const computeSignedOffset = (vertex) => (vertex[0] - site.x) * dx + (vertex[1] - site.y) * dy - (dx * dx + dy * dy) / 2;
  if (!polygon.some((vertex) => computeSignedOffset(vertex) > 0)) return polygon;
  return polygon.flatMap((from, index) => {
    const to = polygon[(index + 1) % polygon.length];
    const [a, b] = [computeSignedOffset(from), computeSignedOffset(to)];
    const vertices = a <= 0 ? [from] : [];
    if (a <= 0 !== b <= 0) {
      const interpolate = (axis) => from[axis] + (a / (a - b)) * (to[axis] - from[axis]);
      vertices.push([interpolate(0), interpolate(1), a <= 0 ? neighborIndex : from[2]]);
    }
    return vertices;
  });
}

const computeMaxRadius = (polygon, site) => Math.max(0, ...polygon.map(([x, y]) => Math.hypot(x - site.x, y - site.y)));

function buildVoronoiCell(points, index) {
  const site = points[index];
  let polygon = TRIANGLE;
  let maxSquaredDistance = Infinity;
  for (let step = 2; step < 2 * points.length; step++) {
    const neighbor = index + (step & 1 ? step >> 1 : -(step >> 1));
    if (neighbor < 0 || neighbor >= points.length) continue;
    const dx = points[neighbor].x - site.x;
    const dy = points[neighbor].y - site.y;
    if (dx * dx + dy * dy > maxSquaredDistance) continue;
    const clipped = clipPolygon(polygon, site, dx, dy, points[neighbor].index);
    if (clipped !== polygon) [polygon, maxSquaredDistance] = [clipped, 4 * computeMaxRadius(clipped, site) ** 2];
  }
  return polygon;
}

function clipToRadius(polygon, site, radius) {
  if (computeMaxRadius(polygon, site) <= radius) return polygon;
  for (let side = 0; side < 48; side++) {
    const angle = (Math.PI * side) / 24;
    polygon = clipPolygon(polygon, site, 2 * radius * Math.cos(angle), 2 * radius * Math.sin(angle), -1);
  }
  return polygon;
}
