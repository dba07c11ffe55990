// One step: its figures, its messages, and how they differ from the step before it in its conversation.

// With more changes than this, the messages start closed.
const MOST_OPEN = 6;
const FIRST_REMOVED = 2;
const PART_LABELS = { call: "Calls", result: "Result of", error: "Error from", thinking: "Thinking" };

class Inspector {
  constructor(data) {
    Object.assign(this, data);
  }

  // The numbers of a step's messages and then its reply. Each step holds only its difference from its base.
  context(at) {
    const line = [];
    for (let each = at; each !== undefined; each = this.steps[each].base) line.push(this.steps[each]);
    return line.reduceRight((base, { kept, reply, new: fresh }) => {
      const shared = kept[0] === 0 ? kept[1] : 0;
      const spans = [];
      for (let at = shared ? 2 : 0; at < kept.length; at += 2) spans.push(base.slice(kept[at], kept[at] + kept[at + 1]));
      // The common start stays in place, so that a step far into a session costs only what was added on the way.
      const request = Object.assign(base, { length: shared });
      for (const number of spans.flat()) request.push(number);
      for (const [index, number] of fresh) request.splice(index, 0, number);
      if (reply !== undefined) request.push(reply);
      return request;
    }, []);
  }

  show(at, isWhole) {
    const step = this.steps[at];
    const who = [step.agent, step.model].filter(Boolean).join(" · ");
    byId("step-title").replaceChildren(`Step ${step.number} `, html("span", { class: "soft" }, who));
    byId("step-facts").replaceChildren(...this.facts(step));
    const list = byId("messages");
    list.replaceChildren();
    for (const row of this.rows(at, isWhole)) list.append(row);
    list.scrollTop = 0;
  }

  facts(step) {
    const layers = LAYERS.map(([layer, label], at) => [layer, label, step.layers[at]]).filter((each) => each[2]);
    const figures = [
      sizeOf(step),
      step.cached !== undefined && `${whole(step.cached)} cached`,
      step.output !== undefined && `${whole(step.output)} out`,
      step.cost !== undefined && dollars(step.cost),
      step.ms >= 50 && `${(step.ms / 1000).toFixed(1)} s`,
      step.health !== undefined && `health ${step.health}`,
    ];
    const fills = layers.map(([layer, , tokens]) => html("i", { class: `fill ${layer}`, style: `flex:${tokens}` }));
    const notes = step.notes.map((note) => html("li", {}, mark(note.mark), html("b", {}, `${note.title}.`), ` ${note.text}`));
    return [
      html("p", { class: "soft" }, figures.filter(Boolean).join(" · ")),
      html("span", { class: "bar" }, ...fills),
      html("ul", { class: "legend" }, ...layers.map(([layer, label, size]) => legendKey(layer, `${label} ${whole(size)}`))),
      html("ul", { class: "notes" }, ...notes),
    ];
  }

  *rows(at, isWhole) {
    const step = this.steps[at];
    const divider = (text) => html("li", { class: "divider" }, text);
    const request = this.context(at).slice(0, step.reply === undefined ? undefined : -1);
    const before = step.base === undefined ? [] : this.context(step.base);
    const [added, removed] = [new Set(step.added), new Set(step.removed)];
    // The previous reply is new to the request too, though the reader has seen it.
    const echo = this.steps[step.base]?.reply === undefined || removed.has(before.length - 1) ? -1 : before.length - 1;
    const flags = new Map(step.notes.toReversed().map((note) => [note.message, note.mark]));
    const isOpen = !isWhole && added.size + removed.size <= MOST_OPEN;
    const row = (number, index, change, open, old) => this.message(number, index, change, flags.get(index), open, old);

    if (step.base === undefined) {
      yield divider("The first request of its conversation");
    } else {
      const fresh = added.size + (echo >= 0);
      const same = counted(request.length - fresh, "message");
      yield divider(`Since step ${this.steps[step.base].number}: ${whole(fresh)} added, ${whole(removed.size)} removed, ${same} unchanged`);
    }
    if (step.tools) yield divider(step.tools);
    // Both contexts are walked side by side, as a diff does: `was` in the old one, and `index` in the new.
    for (let [index, was] = [0, 0]; index <= request.length; index++) {
      if (index === step.boundary && step.base !== undefined && this.content) yield this.boundary(step);
      const now = request[index];
      const isEdit = () => added.has(index) && removed.has(was) && this.isEdit(before[was], now);
      const gone = [];
      for (; was < before.length && (removed.has(was) || now === undefined) && !isEdit(); was++) {
        if (removed.has(was) && !isWhole) gone.push(was);
      }
      yield* this.removals(gone, before);
      if (now === undefined) break;
      if (isEdit()) yield row(now, index, "changed", !isWhole, before[was++]);
      else if (added.has(index)) yield row(now, index, "added", isOpen || (!isWhole && flags.has(index)));
      else {
        if (isWhole || was === echo || flags.has(index)) yield row(now, index, was === echo ? "added" : "kept", false);
        was++;
      }
    }
    if (step.reply !== undefined) {
      yield divider("The reply");
      yield row(step.reply, request.length, "reply", true);
    }
    if (step.back.length) yield divider("What came back");
    for (const [offset, number] of step.back.entries()) yield row(number, request.length + 1 + offset, "back", isOpen);
  }

  // A long run of removed messages would bury what took its place.
  removals(indexes, before) {
    const rows = (some) => some.map((index) => this.message(before[index], index, "removed"));
    if (indexes.length <= MOST_OPEN) return rows(indexes);
    const rest = indexes.slice(FIRST_REMOVED);
    const button = html("button", { type: "button", class: "link" }, `Show ${whole(rest.length)} more removed messages`);
    const fold = html("li", { class: "divider" }, button);
    button.addEventListener("click", () => {
      const shown = rows(rest);
      fold.replaceWith(...shown);
      shown[0].querySelector("summary").focus();
    });
    return [...rows(indexes.slice(0, FIRST_REMOVED)), fold];
  }

  boundary(step) {
    const said = step.prefix ? `about ${counted(step.prefix, "token")} are reusable` : "nothing is reusable";
    return html("li", { class: "rule" }, html("span", {}, `Cache boundary: ${said}`));
  }

  lines(number) {
    return this.messages[number].parts.flatMap(([, , text]) => text.split("\n"));
  }

  // An edit keeps its role and half of its lines. Anything else reads better as one message for another.
  isEdit(old, now) {
    if (this.messages[old].role !== this.messages[now].role || !this.content) return false;
    const [had, lines] = [new Set(this.lines(old)), this.lines(now)];
    return 2 * lines.filter((line) => had.has(line)).length >= lines.length;
  }

  message(number, index, change, flag, isOpen, old) {
    const { role, name, tokens, parts } = this.messages[number];
    const gist = parts.map(([, label, text]) => `${label === name ? "" : label} ${text.slice(0, 160)}`).join(" ");
    const sign = { added: "+", removed: "−", changed: "~" }[change];
    const node = html(
      "details",
      { class: `message ${role === "tool" ? "results" : role} ${change}${flag ? " flagged" : ""}` },
      html(
        "summary",
        {},
        html("span", sign ? { class: "sign", role: "img", "aria-label": change } : { class: "sign" }, sign),
        html("span", { class: "soft" }, `${index}`),
        html("b", {}, name ? `${role} (${name})` : role),
        flag && mark(flag),
        html("span", { class: "gist" }, gist),
        this.content && html("span", { class: "soft" }, counted(tokens, "token")),
      ),
    );
    // A request may hold thousands of messages, so a body is made when it is first opened.
    const fill = () => node.children.length === 1 && node.append(...(old === undefined ? this.body(parts) : [this.edit(old, number)]));
    node.addEventListener("toggle", fill);
    if (isOpen) {
      fill();
      node.open = true;
    }
    return html("li", {}, node);
  }

  body(parts) {
    return parts
      .filter(([kind, , text]) => text || kind !== "text")
      .map(([kind, label, text]) => {
        const heading = kind in PART_LABELS && `${PART_LABELS[kind]} ${label || (kind === "thinking" ? "" : "a tool")}`;
        return html("pre", {}, heading && html("b", {}, `${heading}\n`), text);
      });
  }

  edit(old, now) {
    const [before, after] = [this.lines(old), this.lines(now)];
    const [had, has] = [new Set(before), new Set(after)];
    const node = html("pre");
    for (const line of before) if (!has.has(line)) node.append(html("del", {}, `− ${line}`));
    for (const line of after) if (!had.has(line)) node.append(html("ins", {}, `+ ${line}`));
    return html("div", {}, node.hasChildNodes() && node, ...this.body(this.messages[now].parts));
  }
}
