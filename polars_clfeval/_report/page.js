const draw = (figure, spec) => vegaEmbed(figure, spec, { actions: false, renderer: "svg" });
const element = (id) => document.getElementById(id);

for (const script of document.querySelectorAll("figure > script")) {
  draw(script.parentElement, JSON.parse(script.textContent));
}

// Every number comes from the page's data; this only looks it up.
async function explore(data) {
  const COUNTS = ["tp", "fp", "fn", "tn"];
  const cuts = data.thresholds.map(Number);
  const views = {};
  for (const [name, spec] of Object.entries(data.charts)) {
    spec.datasets = { bins: [{ share: 0 }], curve: [], point: [] };
    views[name] = (await draw(element(`chart-${name}`), spec)).view;
  }

  // The outermost bars reach to the infinite thresholds at the ends of the grid.
  function bars(side, shareAbove) {
    const last = data.edges.length - 2;
    return data.edges.slice(0, -1).map((low, i) => {
      const high = data.edges[i + 1];
      const share = shareAbove[i === 0 ? 0 : low] - (i === last ? 0 : shareAbove[high]);
      return { side, low: cuts[low], high: cuts[high], share };
    });
  }

  function show() {
    const choice = Object.keys(data.choices).map((name) => element(name).value);
    const curve = data.curves[choice.join()] ?? {};
    const step = element("step").valueAsNumber;
    element("threshold").textContent = data.thresholds[step];
    element("step").setAttribute("aria-valuetext", data.thresholds[step]);
    element("positive").textContent = element("class").selectedOptions[0].textContent;
    for (const cell of document.querySelectorAll("#explorer .numbers [id]")) {
      const value = curve[cell.id]?.[step];
      cell.textContent =
        value == null ? "undefined"
        : COUNTS.includes(cell.id) ? value.toLocaleString("en-US", { maximumSignificantDigits: 12 })
        : value.toFixed(3);
    }
    const { fpr = [], recall = [], precision = [] } = curve;
    const at = (i) => ({ step: -i, cut: cuts[i], fpr: fpr[i], recall: recall[i], precision: precision[i] });
    for (const [name, view] of Object.entries(views)) {
      if (name === "scores") view.data("bins", [...bars("negative", fpr), ...bars("positive", recall)]);
      else view.data("curve", cuts.map((_, i) => at(i)));
      view.data("point", [at(step)]).resize().runAsync();
    }
  }

  document.querySelector(".controls").addEventListener("input", show);
  show();
}

if (element("explorer-data")) explore(JSON.parse(element("explorer-data").textContent));
