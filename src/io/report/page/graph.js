// The model as a table with a row for each layer, and its connections drawn in lanes beside that.

const ROW_HEIGHT = 30, LANE_WIDTH = 14;

// The inputs and the layers, each with its type, its sources and its parameters.
function layersOf({layers, description, tensors}) {
  const described = new Map(description.layers.map(layer => [layer.name, layer]));
  return layers.map(({name, shape, is_frozen: isFrozen}) => {
    const {type = "input", inputs = [], activation} = described.get(name) ?? {};
    const own = tensors.filter(tensor => tensor.layer === name && !tensor.is_statistic);
    const notes = [!["identity", "auto"].includes(activation) && activation, isFrozen && "frozen"];
    return {
      name, shape, inputs, tensors: own, type: [type, ...notes].filter(Boolean).join(", "),
      parameters: own.reduce((sum, tensor) => sum + tensor.shape.reduce((a, b) => a * b, 1), 0),
    };
  });
}

// A layer keeps a lane until its last reader, which takes over the leftmost that it frees.
function assignLanes(layers) {
  const rows = new Map(layers.map((layer, row) => [layer.name, row]));
  const nodes = layers.map((layer, row) =>
    ({row, last: row, sources: layer.inputs.map(name => rows.get(name))}));
  for (const node of nodes) node.sources.forEach(source => { nodes[source].last = node.row; });
  const holders = [];
  for (const node of nodes) {
    const freed = node.sources.map(source => nodes[source])
      .filter(source => source.last === node.row);
    const free = holders.findIndex(holder => holder.last < node.row);
    node.lane = freed.length ? Math.min(...freed.map(source => source.lane))
                             : free < 0 ? holders.length : free;
    holders[node.lane] = node;
  }
  return {nodes, lanes: holders.length};
}

function connections(layers) {
  const {nodes, lanes} = assignLanes(layers);
  const x = node => LANE_WIDTH * (node.lane + 0.75), y = node => ROW_HEIGHT * (node.row + 0.5);
  const edge = (from, to) => {
    const bend = y(to) - ROW_HEIGHT, middle = y(to) - ROW_HEIGHT / 2;
    return svg("path", {d: `M${x(from)},${y(from)} V${bend} ` +
                           `C${x(from)},${middle} ${x(to)},${middle} ${x(to)},${y(to)}`});
  };
  return svg("svg", {width: LANE_WIDTH * (lanes + 1), height: ROW_HEIGHT * nodes.length},
    nodes.map(node => node.sources.map(source => edge(nodes[source], node))),
    nodes.map(node => svg("circle",
      {class: layers[node.row].parameters ? "learns" : "", cx: x(node), cy: y(node), r: 4})));
}

function modelGraph(model) {
  const layers = layersOf(model), [, most] = extent(layers.map(layer => layer.parameters));
  const name = (tag, text) => html(tag, {class: "name", title: text}, text);
  const rows = layers.map((layer, row) => html("tr", {},
    row === 0 && html("td", {class: "lanes", rowspan: layers.length}, connections(layers)),
    name("td", layer.name), name("td", layer.type),
    html("td", {}, layer.shape.map(size => size ?? "any").join(" \u00d7 ")),
    html("td", {}, layer.parameters > 0 && count(layer.parameters)),
    html("td", {width: "20%"}, layer.parameters > 0 &&
      html("div", {class: "share", style: `width: ${100 * layer.parameters / most}%`}))));
  return html("div", {class: "card scrolls"}, html("table", {class: "graph"},
    html("thead", {}, html("tr", {}, html("th"), name("th", "Layer"), name("th", "Type"),
      html("th", {}, "Output"), html("th", {}, "Parameters"), html("th"))),
    html("tbody", {}, rows)));
}
