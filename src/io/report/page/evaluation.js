// The confusion matrix, and the figures of each class or column.

const MOST_IN_MATRIX = 30, MOST_LISTED = 15;

function entryName(entries, index) {
  const name = entries[index].name ?? String(index);
  return name.trim() ? name : JSON.stringify(name);
}

function confusionMatrix({confusion, classes}) {
  const names = classes.map((_, index) => entryName(classes, index));
  const isTurned = names.length * Math.max(...names.map(name => name.length)) > 48;
  const cell = (amount, row, column) => {
    const share = amount / (classes[row].support || 1);
    const colour = row === column ? "var(--blue)" : "var(--red)";
    const depth = share > 0.6 ? 60 + 40 * share : amount && 6 + 50 * Math.sqrt(share);
    return html("td", {
      class: share > 0.6 ? "strong" : amount ? "" : "quiet",
      style: `width: ${100 / names.length}%; ` +
             `background: color-mix(in srgb, ${colour} ${depth}%, var(--page))`,
      title: `${percent(share)} of ${names[row]} taken for ${names[column]}`,
    }, amount ? count(amount) : "\u00b7");
  };
  const heading = name => html("th", {class: "name", title: name}, html("span", {}, name));
  return card("Confusion matrix", "Rows are the true classes, and columns the predicted ones.",
    html("div", {class: "scrolls"}, html("table", {class: `confusion ${isTurned ? "turned" : ""}`},
      html("thead", {}, html("tr", {}, html("th"), names.map(heading))),
      html("tbody", {}, confusion.map((amounts, row) =>
        html("tr", {}, heading(names[row]), amounts.map((amount, i) => cell(amount, row, i))))))));
}

function commonestErrors({confusion, classes}) {
  const errors = confusion.flatMap((amounts, row) => amounts.flatMap((amount, column) =>
    amount && row !== column ? [{row, column, amount}] : []));
  errors.sort((a, b) => b.amount - a.amount);
  return card("Commonest errors", `A matrix of ${classes.length} classes is too large to read.`,
    table("", ["True class", "Taken for", "Rows"], errors.slice(0, MOST_LISTED).map(error =>
      [entryName(classes, error.row), entryName(classes, error.column), count(error.amount)])));
}

const FIGURES = [
  ["precision", "Precision", percent], ["recall", "Recall", percent], ["f1", "F1", percent],
  ["roc_auc", "ROC area", value => value?.toFixed(3) ?? number(value)], ["support", "Rows", count],
  ["rmse", "RMSE", number], ["mae", "MAE", number], ["r2", "R\u00b2", number],
  ["pearson", "Pearson r", number],
];

function figureTable(output) {
  const entries = output.classes ?? output.columns ?? [];
  const figures = FIGURES.filter(([name]) => name in (entries[0] ?? output));
  const row = (name, entry) =>
    [name, ...figures.map(([figure, , format]) => figure in entry ? format(entry[figure]) : "")];
  let rows = entries.map((entry, index) => ({entry, cells: row(entryName(entries, index), entry)}));
  const isCut = rows.length > MOST_IN_MATRIX, merit = ({entry}) => entry.f1 ?? entry.r2 ?? Infinity;
  if (isCut) rows = rows.sort((a, b) => merit(a) - merit(b) || 0).slice(0, MOST_LISTED);
  const overall = entries.length === 1 ? []
    : [row(output.macro ? "Mean" : "All", output.macro ?? output)];
  return figures.length > 0 && card(output.classes ? "Each class" : "Each column",
    isCut && `The ${MOST_LISTED} weakest of ${count(entries.length)}.`,
    table("", ["", ...figures.map(([, heading]) => heading)],
      [...rows.map(({cells}) => cells), ...overall]));
}

function evaluationSection({event: source, examples, sampled_from: total, outputs}, when) {
  const which = count(examples) + (total > examples ? ` of the ${count(total)}` : "");
  const several = Object.keys(outputs).length > 1;
  return Object.entries(outputs).filter(([, output]) => output.rows).map(([name, output]) => [
    html("h2", {}, several ? `Evaluation of ${name} ` : "Evaluation ",
      html("span", {class: "quiet small"}, `on ${which} ${source} examples${when}`)),
    html("div", {class: "pair"},
      output.confusion &&
        (output.classes.length <= MOST_IN_MATRIX ? confusionMatrix : commonestErrors)(output),
      figureTable(output)),
  ]);
}
