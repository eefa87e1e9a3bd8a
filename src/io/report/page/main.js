// The page's sections, from the record of the run that it holds.

const run = JSON.parse(document.getElementById("run").textContent);
const COLOURS = {training: "var(--blue)", validation: "var(--orange)", test: "var(--green)"};
const hasEpochs = run.model.steps_per_epoch > 0;
const stepsPerUnit = hasEpochs ? run.model.steps_per_epoch : 1;
const axis = {unit: hasEpochs ? "epoch" : "step", end: Math.max(run.step, 1) / stepsPerUnit};

function pointsOf(curve) {
  return curve ? curve.steps.map((step, i) => [step / stepsPerUnit, curve.values[i]]) : [];
}

function points(group, name) {
  return pointsOf(run.curves.find(curve => curve.group === group && curve.name === name));
}

function latest(group, name) {
  return run.curves.find(curve => curve.group === group && curve.name === name)?.latest;
}

function when(step) {
  return step === run.step ? "" : `, at ${axis.unit} ${number(step / stepsPerUnit, 6)}`;
}

function heading() {
  const epoch = Math.floor(10 * run.step / stepsPerUnit) / 10;
  const facts = [
    hasEpochs && `epoch ${number(epoch, 9)} of ${count(run.model.epochs)}`,
    `${count(run.step)} steps`, duration(run.seconds),
    hasEpochs && `${count(run.model.examples)} examples in batches of ${count(run.model.batch)}`,
    `written ${new Date(1000 * run.time).toLocaleString()}`,
  ];
  return html("header", {}, html("h1", {}, run.title),
    html("span", {class: `state ${run.state}`}, run.state),
    html("p", {class: "quiet"}, capitalized(facts.filter(Boolean).join(" \u00b7 "))));
}

function tiles() {
  const {event: source = "", loss, accuracy, rmse} = run.evaluation ?? {};
  const figures = [
    ["Training loss", latest("epoch", "loss") ?? latest("step", "loss"), number],
    [`${source} loss`, source === "training" ? null : loss, number],
    [`${source} accuracy`, accuracy, value => percent(value, 2)],
    [`${source} RMSE`, rmse, number],
    ["Parameters", run.model.parameters, count],
    ["Examples a second", points("step", "examples_per_second").at(-1)?.[1], count],
  ];
  return html("div", {class: "tiles"}, figures.map(([label, value, format]) => isNumber(value) &&
    html("div", {class: "card"}, html("span", {class: "quiet small"}, capitalized(label)),
      html("b", {}, format(value)))));
}

function warnings() {
  const isHeldOut = isNumber(latest("validation", "loss") ?? latest("test", "loss"));
  const checked = [...run.statistics ? ["activations", "gradients", "updates"] : [],
                   ...isHeldOut ? ["held-out loss"] : []];
  const list = new Intl.ListFormat("en-GB", {type: "disjunction"});
  const calm = `No warnings from the ${list.format(checked)}.`;
  return html("div", {class: "notes"},
    run.warnings.map(({title, text}) => card(title, null, html("p", {}, text))),
    !run.warnings.length && checked.length > 0 && html("div", {class: "card calm"}, calm));
}

function curves() {
  const sample = run.model.sample;
  const measured = (name, sources) => sources.map(source => ({
    name: sample && source !== "validation" ? `${source}, a sample of ${count(sample)}` : source,
    colour: COLOURS[source], points: points(source, name),
  }));
  const ofSteps = (name, label) =>
    [{name: label, colour: "var(--purple)", points: points("step", name)}];
  const sources = Object.keys(COLOURS);
  return [html("h2", {}, "Progress"), html("div", {class: "pair"},
    lineChart("Loss", null, [
      {name: "batches", colour: COLOURS.training, faint: hasEpochs, points: points("step", "loss")},
      {name: "training", colour: COLOURS.training, points: points("epoch", "loss")},
      ...measured("loss", ["validation", "test"]),
    ], axis),
    lineChart("Accuracy", null, measured("accuracy", sources),
      {...axis, format: value => percent(value, 2), tick: value => `${number(100 * value)}%`}),
    lineChart("Root mean squared error", null, measured("rmse", sources), axis),
    lineChart("Learning rate", null, ofSteps("learning_rate", "learning rate"),
      {...axis, fromZero: true}),
    lineChart("Speed", null, ofSteps("examples_per_second", "examples a second"),
      {...axis, format: count, fromZero: true}))];
}

// From blue for the first layer to orange for the last.
function linesByDepth(group) {
  return run.curves.filter(curve => curve.group === group).map((curve, i, all) => ({
    name: curve.name, points: pointsOf(curve),
    colour: `hsl(${215 - 190 * i / Math.max(all.length - 1, 1)} 68% var(--lightness))`,
  }));
}

function layerHealth() {
  const pair = [
    lineChart("Update-to-weight ratio", "How much one step changes the weights. The band is usual.",
      linesByDepth("updates"), {...axis, positive: true, band: [1e-4, 1e-2]}),
    lineChart("Gradient size", "The mean magnitude of each weight's gradient.",
      linesByDepth("gradients"), {...axis, positive: true}),
  ];
  return pair.some(Boolean) && [html("h2", {}, "Learning, layer by layer"),
    html("div", {class: "pair"}, pair)];
}

function histograms({step, parameters, gradients, updates, activations}) {
  const drawer = (digests, colour) => {
    const byName = new Map(digests.map(digest => [digest.name, digest]));
    return name => histogram(byName.get(name), `var(--${colour})`);
  };
  const columns =
    [drawer(parameters, "blue"), drawer(gradients, "orange"), drawer(updates, "purple")];
  const outputOf = drawer(activations, "green");
  const rows = layersOf(run.model).flatMap(({name, tensors}) => {
    const output = outputOf(name);
    if (!tensors.length) return output ? [[name, "", "", "", output]] : [];
    return tensors.map((tensor, i) =>
      [tensor.name, ...columns.map(draw => draw(tensor.name)), i ? "" : output]);
  });
  return rows.length > 0 && [
    html("h2", {}, "Histograms ", html("span", {class: "quiet small"},
      `at step ${count(step)}, each over its least, mean \u00b1 deviation, and greatest`)),
    html("div", {class: "card"},
      table("histograms", ["", "Values", "Gradients", "Updates", "The layer's output"], rows)),
  ];
}

document.title = `${run.title} \u00b7 ${run.state}`;
document.body.append(html("main", {}, heading(), tiles(), warnings(), curves(), layerHealth(),
  run.evaluation && evaluationSection(run.evaluation, when(run.evaluation.step)),
  html("h2", {}, "Model"), modelGraph(run.model),
  run.statistics && histograms(run.statistics)));

const drawCharts = () => charts.forEach(draw => draw());
drawCharts();
addEventListener("resize", drawCharts);

// A run that was killed leaves its page as it was, and after an hour that is no longer reloaded.
if (run.state === "training" && Date.now() / 1000 - run.time < 3600) {
  setInterval(() => document.querySelector(".readout") || location.reload(), 5000);
}
