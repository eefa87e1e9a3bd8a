// Line charts and histograms. A line is {name, colour, points: [[x, y], ...], faint}.

const MARGIN = {left: 52, right: 10, top: 8, bottom: 34};
const CHART_HEIGHT = 220;

function roundTicks(lowest, highest, leastStep = 0) {
  const rough = Math.max((highest - lowest) / 6, leastStep);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find(factor => factor * unit >= rough * 0.999);
  const first = Math.ceil(lowest / step - 1e-9), last = Math.floor(highest / step + 1e-9);
  return Array.from({length: Math.min(last - first + 1, 12)}, (_, i) => (first + i) * step);
}

function extent(values) {
  return values.reduce(([lowest, highest], value) =>
    [Math.min(lowest, value), Math.max(highest, value)], [Infinity, -Infinity]);
}

function logarithmicScale(lowest, highest) {
  const first = Math.log10(lowest) - 0.05, last = Math.log10(highest) + 0.05;
  const powers = roundTicks(Math.floor(first), Math.ceil(last), 1).map(power => 10 ** power);
  const place = value => (Math.log10(value) - first) / (last - first);
  const ticks = powers.flatMap(power =>
    last - first < 2.5 ? [power, 2 * power, 5 * power] : power);
  return {place, ticks: ticks.filter(value => place(value) >= 0 && place(value) <= 1)};
}

// Maps values to a share of the height. It is logarithmic if they span more than eightfold.
function verticalScale(values, {fromZero, band = []}) {
  let [lowest, highest] = extent([...values, ...band, ...fromZero ? [0] : []]);
  if (lowest > 0 && highest > 8 * lowest) return logarithmicScale(lowest, highest);
  const isFlat = highest - lowest <= 1e-9 * Math.abs(highest);
  const slack = isFlat ? Math.abs(highest) / 10 || 1 : (highest - lowest) / 20;
  lowest = lowest >= 0 ? Math.max(lowest - slack, 0) : lowest - slack;
  highest += slack;
  const place = value => (value - lowest) / (highest - lowest);
  return {place, ticks: roundTicks(lowest, highest)};
}

function key(line) {
  const style = `background: ${line.colour}; opacity: ${line.faint ? 0.4 : 1}`;
  return html("span", {class: "key", style});
}

function nearest(items, distance) {
  return items.reduce((best, item) => distance(item) < distance(best) ? item : best);
}

// Shows the values under the pointer: those of the lines that are closest to it, if there are many.
function followPointer(frame, picture, lines, {x, y, format, unit}) {
  const cursor = svg("line", {class: "cursor", y1: MARGIN.top, y2: CHART_HEIGHT - MARGIN.bottom});
  const readout = html("div", {class: "card readout"});
  picture.onpointerleave = () => [cursor, readout].forEach(element => element.remove());
  picture.onpointermove = event => {
    const box = picture.getBoundingClientRect();
    const across = event.clientX - box.left, down = event.clientY - box.top;
    const gap = point => Math.abs(x(point[0]) - across);
    const found = lines.map(line => ({line, point: nearest(line.points, gap)}));
    const at = nearest(found, ({point}) => gap(point)).point[0];
    found.sort((a, b) => Math.abs(y(a.point[1]) - down) - Math.abs(y(b.point[1]) - down));
    picture.append(fill(cursor, {x1: x(at), x2: x(at)}, []));
    readout.replaceChildren(html("div", {class: "quiet"}, `${unit} ${number(at, 6)}`),
      ...found.slice(0, 4).map(({line, point}) =>
        html("div", {}, key(line), `${line.name}: `, html("b", {}, format(point[1])))));
    readout.style.inset = across < box.width / 2 ? "56px 24px auto auto" : "56px auto auto 72px";
    frame.append(readout);
  };
}

function plot(frame, picture, lines, options) {
  const {end, unit, band, format = number, tick = value => number(value, 6, 1e-4)} = options;
  const width = picture.getBoundingClientRect().width;
  const right = width - MARGIN.right, bottom = CHART_HEIGHT - MARGIN.bottom;
  const scale = verticalScale(lines.flatMap(line => line.points.map(point => point[1])), options);
  const x = value => MARGIN.left + (right - MARGIN.left) * value / end;
  const y = value => bottom - (bottom - MARGIN.top) * scale.place(value);
  picture.replaceChildren();
  fill(picture, {}, [
    band && svg("rect", {class: "band", x: MARGIN.left, width: Math.max(right - MARGIN.left, 0),
                         y: y(band[1]), height: y(band[0]) - y(band[1])}),
    scale.ticks.map(value => [
      svg("line", {class: "grid", x1: MARGIN.left, x2: right, y1: y(value), y2: y(value)}),
      svg("text", {x: MARGIN.left - 8, y: y(value) + 4, "text-anchor": "end"}, tick(value)),
    ]),
    roundTicks(0, end, end >= 2 ? 1 : 0).map(value =>
      svg("text", {x: x(value), y: bottom + 16, "text-anchor": "middle"}, number(value))),
    svg("text", {x: (MARGIN.left + right) / 2, y: bottom + 32, "text-anchor": "middle"}, unit),
    lines.map(line => [
      svg("polyline", {class: line.faint ? "faint" : "", stroke: line.colour,
                       points: line.points.map(([at, value]) => [x(at), y(value)]).join(" ")}),
      line.points.length <= (lines.length > 4 ? 1 : 20) && line.points.map(([at, value]) =>
        svg("circle", {cx: x(at), cy: y(value), r: line.faint ? 1.5 : 2.5, fill: line.colour})),
    ]),
  ]);
  followPointer(frame, picture, lines, {x, y, format, unit});
}

// Charts are drawn once they are in the page, and again when its width changes.
const charts = [];

// Gives nothing if there is nothing to draw.
function lineChart(title, caption, allLines, options) {
  const isDrawn = point => isNumber(point[1]) && (!options.positive || point[1] > 0);
  const lines = allLines.map(line => ({...line, points: line.points.filter(isDrawn)}))
    .filter(line => line.points.length);
  if (!lines.length) return null;
  const picture = svg("svg", {role: "img", "aria-label": title});
  const entry = line => html("span", {}, key(line), line.name);
  const legend = lines.length <= 8 ? lines.map(entry) : [
    entry(lines[0]), html("span", {class: "quiet"}, `\u2026 ${lines.length - 2} more \u2026`),
    entry(lines.at(-1)),
  ];
  const frame = card(title, caption, picture, html("div", {class: "legend"}, legend));
  frame.classList.add("chart");
  charts.push(() => plot(frame, picture, lines, options));
  return frame;
}

function histogram(figures, colour) {
  if (!figures?.histogram) return "";
  if (figures.min === figures.max) {
    const text = `${figures.count > 1 ? "all " : ""}${number(figures.mean)}`;
    return html("div", {class: "histogram constant quiet small"}, text);
  }
  const bins = figures.histogram, tallest = Math.max(...bins, 1);
  const bars = bins.map((amount, bin) => {
    const height = amount && Math.max(amount / tallest, 0.03);
    return svg("rect", {x: bin + 0.06, width: 0.88, y: 1 - height, height});
  });
  const title = `mean magnitude ${number(figures.mean_magnitude)}`;
  return html("div", {class: "histogram", title},
    svg("svg", {viewBox: `0 0 ${bins.length} 1`, preserveAspectRatio: "none", fill: colour}, bars),
    html("div", {}, html("span", {}, number(figures.min, 2)),
      html("span", {}, `${number(figures.mean, 2)} \u00b1 ${number(figures.deviation, 2)}`),
      html("span", {}, number(figures.max, 2))));
}
