const element = (id) => document.getElementById(id);
const draw = (figure, spec) =>
  vegaEmbed(figure, spec, { mode: "vega-lite", actions: false, renderer: "svg" });

for (const script of document.querySelectorAll("figure > script")) {
  draw(script.parentElement, JSON.parse(script.textContent));
}

// Every number comes from the page's data; this only looks it up.
function explore(data) {
  const form = document.querySelector(".controls"), slider = element("step");
  const boxes = [...form.querySelectorAll(".typed input")];
  const views = {};
  let hasSlid = false;

  const model = () => data.models[element("model").value];
  const texts = (name) =>
    model().curves[`${element("segment").value},${element("class").value}`]?.[name].split(" ") ?? [];
  const numbers = (name) => texts(name).map((text) => (text ? Number(text) : null));

  // The step that the controls ask for, and why it is that one.
  function chosen() {
    const thresholds = model().thresholds.map(Number), opening = model().openings[element("class").value];
    const steps = [...thresholds.keys()].slice(1, -1), box = boxes.find((each) => each.value);
    if (!box) return hasSlid ? { step: slider.valueAsNumber, why: "This is your choice." } : opening;
    const wish = box.valueAsNumber;
    if (!box.name) {
      const step = steps.reduce((a, b) => (Math.abs(thresholds[b] - wish) < Math.abs(thresholds[a] - wish) ? b : a));
      return { step, why: thresholds[step] === wish ? "This is your choice." : `This is the nearest to ${wish} that the page has counts for.` };
    }
    const rates = numbers(box.id), need = `a ${box.name} of at least ${wish}`;
    const meeting = steps.filter((step) => rates[step] !== null && rates[step] >= wish);
    if (!meeting.length) return { ...opening, why: `No threshold on offer has ${need}. This is the opening one.`, fails: true };
    const [end, step] = box.name === "recall" ? ["highest", meeting.at(-1)] : ["lowest", meeting[0]];
    return { step, why: `This is the ${end} threshold on offer with ${need}.` };
  }

  function show() {
    const { thresholds, edges } = model(), { step, why, fails = false } = chosen();
    Object.assign(slider, { max: thresholds.length - 2, value: step, ariaValueText: thresholds[step] });
    element("threshold").textContent = thresholds[step];
    element("why").textContent = why;
    element("why").parentElement.classList.toggle("left-out", fails);
    for (const span of document.querySelectorAll("[data-choice]")) {
      span.textContent = element(span.dataset.choice).selectedOptions[0].textContent;
    }
    for (const cell of document.querySelectorAll("[data-blank]")) {
      cell.textContent = texts(cell.id)[step] || cell.dataset.blank;
    }
    const fields = ["fpr", "recall", "recall_low", "recall_high", "precision", "precision_low", "precision_high"];
    const columns = fields.map(numbers);
    const at = (i) => Object.fromEntries([["threshold", Number(thresholds[i])], ...fields.map((f, j) => [f, columns[j][i]])]);
    const bars = (side) => edges.slice(1).map((high, i) => ({ side, low: edges[i], high, share: numbers(side)[i] }));
    for (const [name, view] of Object.entries(views)) {
      if (name === "scores") view.data("bins", ["negative", "positive"].flatMap(bars));
      else view.data("curve", thresholds.map((_, i) => at(i)).reverse());
      view.data("point", [at(step)]).resize().runAsync();
    }
  }

  form.addEventListener("input", ({ target }) => {
    // A need carries over to another model or class, but a threshold is of one scale.
    if (target.matches("input")) boxes.forEach((box) => box !== target && (box.value = ""));
    if (target.matches("#model, #class")) boxes[0].value = "";
    if (!target.matches("#segment")) hasSlid = target === slider;
    show();
  });
  // Going back to the page may restore the controls without any input.
  addEventListener("pageshow", () => setTimeout(show));
  show();
  for (const [name, spec] of Object.entries(data.charts)) {
    spec.datasets = { bins: [{ low: 0, high: 1, share: 0 }], curve: [], point: [] };
    draw(element(`chart-${name}`), spec).then(({ view }) => {
      views[name] = view;
      show();
    });
  }
}

if (element("explorer-data")) explore(JSON.parse(element("explorer-data").textContent));
