"use strict";

// The theme follows the system's until the reader chooses.
{
  const button = document.getElementById("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement.dataset;
  const isDark = () => (root.theme ? root.theme === "dark" : system.matches);
  const label = () => (button.textContent = isDark() ? "Light theme" : "Dark theme");
  button.addEventListener("click", () => {
    root.theme = isDark() ? "light" : "dark";
    label();
  });
  system.addEventListener("change", label);
  label();
  button.hidden = false;
}

const LAYERS = [
  ["system", "System"],
  ["tools", "Tool definitions"],
  ["user", "User"],
  ["assistant", "Assistant"],
  ["results", "Tool results"],
  ["unseen", "Not recorded"],
];

const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const most = (numbers) => numbers.reduce((high, each) => Math.max(high, each), 0);
const whole = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const brief = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 }).format;
const dollars = (amount) => "$" + amount.toFixed(amount >= 1 ? 2 : amount >= 0.001 || !amount ? 4 : 6);

// Strings become text nodes. Nothing on the page is ever parsed as markup.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const mark = (level) => html("i", { class: `mark ${level}`, role: "img", "aria-label": level });
const legendKey = (layer, label) => html("li", {}, html("i", { class: `fill ${layer}` }), label);
