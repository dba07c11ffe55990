// Ties the timeline, the inspector and every link to a step together.
{
  const ZOOMED_STEPS = 60;
  const data = JSON.parse(byId("data").textContent);
  const { steps } = data;
  const last = steps.length - 1;
  const slider = byId("timeline");
  const inspector = new Inspector(data);
  const timeline = new Timeline(slider, steps, data.content, (at) => choose(at));
  let [chosen, isWhole] = [0, false];

  // A number that no step has goes to the next one that exists, or else the last.
  const placeOf = (number) => (number >= steps[last].number ? last : steps.findIndex((step) => step.number >= number));
  const linked = () => location.hash.match(/^#step-(\d+)$/)?.[1];

  function choose(at) {
    chosen = Math.max(0, Math.min(at, last));
    const step = steps[chosen];
    timeline.choose(chosen);
    inspector.show(chosen, isWhole);
    const said = [`Step ${step.number}`, sizeOf(step), ...step.notes.map((note) => note.title)].join(". ");
    filled(slider, { "aria-valuenow": step.number, "aria-valuetext": said }, []);
    byId("number").value = step.number;
  }

  function marked(direction) {
    // An agent that trims does so at every step, which would leave nothing to skip.
    const isMarked = (step) => step.notes.some((note) => note.title !== "Trim");
    for (let at = chosen + direction; steps[at]; at += direction) if (isMarked(steps[at])) return at;
    return chosen;
  }

  filled(slider, { "aria-valuemin": steps[0].number, "aria-valuemax": steps[last].number }, []);
  byId("legend").append(...LAYERS.filter((_, at) => steps.some((step) => step.layers[at])).map((each) => legendKey(...each)));

  slider.addEventListener("keydown", (event) => {
    const leap = Math.ceil(timeline.count / 10);
    const moves = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -leap, PageUp: leap };
    const places = { Home: 0, End: last, n: marked(1), N: marked(1), p: marked(-1), P: marked(-1) };
    const at = event.key in moves ? chosen + moves[event.key] : places[event.key];
    if (at === undefined || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    choose(at);
  });
  // On a small screen the step opens below the fold, where a click would seem to do nothing.
  slider.addEventListener("click", () => byId("step-facts").scrollIntoView({ block: "nearest" }));
  byId("previous").addEventListener("click", () => choose(chosen - 1));
  byId("next").addEventListener("click", () => choose(chosen + 1));
  byId("number").addEventListener("change", (event) => choose(placeOf(Number(event.target.value))));
  for (const id of ["view-changes", "view-all"]) {
    byId(id).addEventListener("click", () => {
      isWhole = id === "view-all";
      byId("view-all").setAttribute("aria-pressed", isWhole);
      byId("view-changes").setAttribute("aria-pressed", !isWhole);
      choose(chosen);
    });
  }
  byId("zoom").hidden = steps.length <= ZOOMED_STEPS;
  byId("zoom").addEventListener("click", () => {
    const isZoomed = timeline.count === steps.length;
    timeline.frame(isZoomed ? ZOOMED_STEPS : steps.length);
    byId("zoom").textContent = isZoomed ? "Zoom out" : "Zoom in";
  });
  for (const link of document.querySelectorAll("[data-step]")) {
    link.addEventListener("click", () => {
      choose(placeOf(Number(link.dataset.step)));
      byId("inspector").focus({ preventScroll: true });
      byId("inspector").scrollIntoView({ block: "nearest" });
    });
  }
  addEventListener("hashchange", () => linked() && choose(placeOf(Number(linked()))));
  choose(placeOf(Number(linked() ?? data.start ?? Infinity)));
}
