// Making elements and writing numbers. Text always becomes a text node, so a name is never markup.
"use strict";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) element.append(child);
  }
  return element;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function card(title, caption, ...children) {
  return html("div", {class: "card"}, html("h3", {}, title),
    caption && html("p", {class: "quiet small"}, caption), children);
}

// The first column holds names.
function table(kind, headings, rows) {
  const row = (tag, cells) => html("tr", {}, cells.map((cell, column) =>
    html(tag, column ? {} : {class: "name", title: cell}, cell)));
  return html("div", {class: "scrolls"}, html("table", {class: kind},
    html("thead", {}, row("th", headings)),
    html("tbody", {}, rows.map(cells => row("td", cells)))));
}

const isNumber = Number.isFinite;

// What is below `least` gets an exponent.
function number(value, digits = 4, least = 1e-3) {
  if (!isNumber(value)) return "\u2013";
  const rounded = Number(value.toPrecision(digits)), size = Math.abs(rounded);
  if (size && (size < least || size >= 1e7)) return rounded.toExponential().replace("+", "");
  return rounded.toLocaleString("en", {maximumSignificantDigits: digits});
}

function count(value) {
  return isNumber(value) ? Math.round(value).toLocaleString("en") : number(value);
}

function percent(value, decimals = 1) {
  return isNumber(value) ? `${(100 * value).toFixed(decimals)}%` : number(value);
}

function duration(seconds) {
  if (seconds < 60) return `${number(seconds, 2)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${Math.floor(seconds % 60)} s`
                      : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
