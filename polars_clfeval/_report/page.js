const draw = (figure, spec) => vegaEmbed(figure, spec, { actions: false, renderer: "svg" });
const element = (id) => document.getElementById(id);

for (const script of document.querySelectorAll("figure > script")) {
  const figure = script.parentElement;
  draw(figure, JSON.parse(script.textContent)).then(() => {
    // A chart shrinks to fit a phone only while it stays legible, and then scrolls.
    const svg = figure.querySelector("svg");
    svg.style.minWidth = `${0.7 * svg.getAttribute("width")}px`;
  });
}

// Every number comes from the page's data; this only looks it up.
async function explore(data) {
  const COUNTS = ["tp", "fp", "fn", "tn"];
  const SEVEN_DIGITS = { maximumSignificantDigits: 7 }, WHOLE = { maximumFractionDigits: 0 };
  const cuts = data.thresholds.map(Number);
  const views = {};
  for (const [name, spec] of Object.entries(data.charts)) {
    spec.datasets = { bins: [{ low: 0, high: 0, share: 0 }], curve: [], point: [] };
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
        : COUNTS.includes(cell.id) ? value.toLocaleString("en-US", value < 1e6 ? SEVEN_DIGITS : WHOLE)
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
