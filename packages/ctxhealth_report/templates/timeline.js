// The chart of a session: the window, the lanes of marks, and health, cache and cost beneath them.

const LANES = [
  ["Findings", ["failed", "critical", "warning", "info"]],
  ["Compactions", ["compaction"]],
  ["Guard", ["guard"]],
];
const HATCHES = { tools: "M-1 1l2-2M0 6l6-6M5 7l2-2", assistant: "M-1 5l2 2M0 0l6 6M5-1l2 2", unseen: "M3 0v6" };
const [LEFT, RIGHT, TOP, WINDOW, LANE, TRACK, GAP] = [88, 76, 20, 190, 22, 34, 12];
const PIN_WIDTH = 18;
// Below this share of the limit, drawing the limit to scale would flatten the requests.
const NEAR_LIMIT = 0.4;

function roundStride(rough) {
  const power = 10 ** Math.floor(Math.log10(Math.max(rough, 1)));
  return [1, 2, 5, 10].map((each) => each * power).find((each) => each >= rough);
}

function patterns() {
  const each = LAYERS.map(([layer]) =>
    svg(
      "pattern",
      { id: `layer-${layer}`, width: 6, height: 6, patternUnits: "userSpaceOnUse" },
      svg("rect", { width: 6, height: 6, class: `solid ${layer}` }),
      HATCHES[layer] && svg("path", { d: HATCHES[layer], class: "hatch" }),
      layer === "user" && svg("circle", { cx: 3, cy: 3, r: 1, opacity: 0.3 }),
    ),
  );
  return svg("defs", {}, ...each);
}

class Timeline {
  constructor(node, steps, hasContent, onPick) {
    Object.assign(this, { node, steps, hasContent, first: 0, count: steps.length, chosen: 0 });
    node.addEventListener("click", (event) => onPick(this.stepAt(event)));
    node.addEventListener("pointermove", (event) => this.hover(this.stepAt(event)));
    node.addEventListener("pointerleave", () => this.hover(null));
    new ResizeObserver(() => node.clientWidth !== this.width && requestAnimationFrame(() => this.draw())).observe(node);
    this.draw();
  }

  x(at) {
    return LEFT + (at - this.first) * this.pitch;
  }

  stepAt(event) {
    const pin = event.target.closest(".pin");
    if (pin) return Number(pin.dataset.at);
    const offset = Math.floor((event.clientX - this.node.getBoundingClientRect().left - LEFT) / this.pitch);
    return this.first + Math.max(0, Math.min(offset, this.count - 1));
  }

  // Shows `count` steps around the chosen one.
  frame(count) {
    this.count = Math.min(count, this.steps.length);
    this.first = Math.max(0, Math.min(this.chosen - (this.count >> 1), this.steps.length - this.count));
    this.draw();
  }

  choose(at) {
    this.chosen = at;
    if (at < this.first || at >= this.first + this.count) this.frame(this.count);
    this.place(this.cursor, at);
  }

  place(band, at) {
    const width = Math.max(this.pitch, 3);
    filled(band, { x: this.x(at + 0.5) - width / 2, width }, []);
  }

  hover(at) {
    this.tip.hidden = at === null;
    if (at === null) return this.band.setAttribute("width", 0);
    const step = this.steps[at];
    this.place(this.band, at);
    this.tip.replaceChildren(
      html("b", {}, `Step ${step.number}`),
      html("div", {}, sizeOf(step)),
      ...step.notes.slice(0, 5).map((note) => html("div", {}, mark(note.mark), note.title)),
    );
    this.tip.style.left = `${Math.max(0, this.x(at) > this.width / 2 ? this.x(at) - 232 : this.x(at + 1) + 12)}px`;
  }

  draw() {
    this.width = this.node.clientWidth;
    this.right = Math.max(this.width - RIGHT, LEFT + 1);
    this.pitch = (this.right - LEFT) / this.count;
    this.shown = this.steps.slice(this.first, this.first + this.count);
    this.chart = svg("svg", { width: this.width, "aria-hidden": "true" }, patterns());
    this.tip = html("div", { class: "tip", hidden: "" });
    this.node.replaceChildren(this.chart, this.tip);
    this.y = TOP;
    this.drawWindow();
    for (const [name, marks] of LANES) this.drawLane(name, marks);
    this.drawTracks();
    const span = { y: TOP - 4, height: this.y - TOP + 7, rx: 2 };
    this.band = svg("rect", { ...span, class: "hover" });
    this.cursor = svg("rect", { ...span, class: "cursor" });
    this.chart.append(this.band, this.cursor);
    this.place(this.cursor, this.chosen);
    this.drawAxis();
    this.chart.setAttribute("height", this.y + 22);
  }

  text(x, y, content, attributes = {}) {
    this.chart.append(svg("text", { x, y, ...attributes }, content));
  }

  rule(y) {
    this.chart.append(svg("path", { d: `M${LEFT} ${Math.round(y) + 0.5}H${this.right}`, class: "grid" }));
  }

  // One outline for each unbroken run of steps that have a value: a staircase, or separate bars where there is room.
  outline(tops, bottoms, { bars = false } = {}) {
    const inset = bars && this.pitch >= 6 ? Math.max(this.pitch * 0.1, (this.pitch - 90) / 2) : 0;
    let [path, back] = ["", ""];
    tops.forEach((top, offset) => {
      if (top === null) return;
      const [left, right] = [this.x(this.first + offset) + inset, this.x(this.first + offset + 1) - inset];
      path += `${back ? "L" : "M"}${left} ${top}H${right}`;
      back = `L${right} ${bottoms?.[offset]}H${left}${back}`;
      if (inset || (tops[offset + 1] ?? null) === null) [path, back] = [bottoms ? `${path}${back}Z` : path, ""];
    });
    return path;
  }

  drawWindow() {
    const peak = most(this.shown.map((step) => sum(step.layers)));
    const limits = this.shown.map(({ limit }) => (limit && peak >= limit * NEAR_LIMIT ? limit : null));
    const high = Math.max(peak * 1.04, most(limits), 1);
    const y = (tokens) => TOP + WINDOW * (1 - tokens / high);
    for (let tokens = 0; tokens <= high; tokens += roundStride(high / 5)) {
      this.rule(y(tokens));
      this.text(LEFT - 8, y(tokens) + 4, brief(tokens), { "text-anchor": "end" });
    }
    this.text(0, TOP + 4, "Tokens", { class: "name" });
    LAYERS.forEach(([layer], at) => {
      const edge = (end) => this.shown.map((step) => y(sum(step.layers.slice(0, end))));
      const d = this.outline(edge(at + 1), edge(at), { bars: true });
      this.chart.append(svg("path", { d, fill: `url(#layer-${layer})` }));
    });
    const drawn = limits.findLast(Boolean);
    const limit = drawn ?? this.shown.findLast((step) => step.limit)?.limit;
    if (drawn) this.chart.append(svg("path", { d: this.outline(limits.map((each) => each && y(each))), class: "limit" }));
    const level = (drawn ? y(drawn) : TOP) + 4;
    this.text(this.right + 8, level, limit ? `Limit ${brief(limit)}` : "Limit", { class: "name" });
    if (!drawn) this.text(this.right + 8, level + 14, limit ? "↑ far above" : "unknown");
    this.y += WINDOW + 6;
  }

  // Marks that would overlap give way to the most severe among them.
  drawLane(name, marks) {
    if (!this.steps.some((step) => step.notes.some((note) => marks.includes(note.mark)))) return;
    const pins = [];
    for (const level of marks) {
      this.shown.forEach((step, offset) => {
        const note = step.notes.find((each) => each.mark === level);
        const [at, x] = [this.first + offset, this.x(this.first + offset + 0.5)];
        if (note && pins.every((pin) => Math.abs(pin.x - x) >= PIN_WIDTH)) pins.push({ at, x, note });
      });
    }
    pins.sort((a, b) => a.x - b.x);
    pins.forEach(({ at, x, note }, index) => {
      const label = note.brief ?? note.title;
      const fits = (pins[index + 1]?.x ?? this.width) - x > label.length * 6 + 22;
      const pin = html("span", { class: "pin", "data-at": at, "aria-hidden": "true" }, mark(note.mark), fits && label);
      Object.assign(pin.style, { left: `${x}px`, top: `${this.y}px` });
      this.node.append(pin);
    });
    this.text(0, this.y + 14, name, { class: "name" });
    this.y += LANE;
  }

  drawTracks() {
    const last = this.shown.at(-1);
    const health = this.shown.map((step) => step.health ?? null);
    const grade = (score) => (score === 100 ? "ok" : score > 60 ? "warning" : "critical");
    this.drawTrack("Health", health, 100, grade, [`${last.health}`, "of 100"]);

    const isReported = this.steps.some((step) => step.cached !== undefined);
    const served = (step) => (isReported ? step.cached : this.hasContent ? step.prefix : null) ?? null;
    const shares = this.shown.map((step) => served(step) && Math.min(served(step) / (sum(step.layers) || 1), 1));
    const known = this.shown.filter((step) => served(step) !== null);
    const share = sum(known.map(served)) / (sum(known.map((step) => sum(step.layers))) || 1);
    const said = [`${Math.round(100 * share)}%`, isReported ? "of input" : "estimated"];
    this.drawTrack(isReported ? "Cached" : "Cacheable", shares, 1, () => "system", said);

    const costs = this.shown.map((step) => step.cost ?? null);
    this.drawTrack("Cost a step", costs, most(costs) || 1, () => "plain", [dollars(most(costs)), "at most"], true);
  }

  drawTrack(name, values, high, toneOf, [figure, note], bars = false) {
    if (values.every((value) => value === null)) return;
    const floor = (this.y += GAP + TRACK);
    this.rule(floor);
    for (const tone of new Set(values.map(toneOf))) {
      const tops = values.map((value) => (value === null || toneOf(value) !== tone ? null : floor - (TRACK * value) / high));
      const area = this.outline(tops, tops.map(() => floor), { bars });
      this.chart.append(svg("path", { d: area, class: `${bars ? "solid" : "shade"} ${tone}`, opacity: 0.55 }));
      if (!bars) this.chart.append(svg("path", { d: this.outline(tops), class: `trace ${tone}` }));
    }
    this.text(0, floor - TRACK / 2 + 4, name, { class: "name" });
    this.text(this.right + 8, floor - TRACK / 2 - 3, figure, { class: "name" });
    this.text(this.right + 8, floor - TRACK / 2 + 11, note);
  }

  drawAxis() {
    const stride = roundStride(56 / this.pitch);
    this.text(0, this.y + 18, "Step", { class: "name" });
    this.shown.forEach((step, offset) => {
      if ((this.first + offset) % stride) return;
      this.text(this.x(this.first + offset + 0.5), this.y + 18, `${step.number}`, { "text-anchor": "middle" });
    });
  }
}

function sizeOf(step) {
  const tokens = sum(step.layers);
  const share = step.limit ? `, ${((100 * tokens) / step.limit).toFixed(1)}% of the limit` : "";
  return `${step.reported ? "" : "About "}${counted(tokens, "token")}${share}`;
}
