const element = (id) => document.getElementById(id);

function draw(figure, { columns_of_rows, ...spec }) {
  const columns = Object.entries(columns_of_rows);
  const rows = columns[0]?.[1].map((_, i) => Object.fromEntries(columns.map(([name, all]) => [name, all[i]])));
  const datasets = { rows: rows ?? [], ...spec.datasets };
  return vegaEmbed(figure, { ...spec, datasets }, { mode: "vega-lite", actions: false, renderer: "svg" });
}

for (const script of document.querySelectorAll("figure > script")) {
  draw(script.parentElement, JSON.parse(script.textContent));
}

// Every number comes from the page's data; this only looks it up.
function explore(data) {
  const form = document.querySelector(".controls"), slider = element("step");
  const boxes = [...form.querySelectorAll(".typed input")];
  const views = {};
  const controls = [...form.querySelectorAll("select"), ...boxes];

  const model = () => data.models[element("model").value];
  const texts = (name) =>
    model().curves[`${element("segment").value},${element("class").value}`]?.[name].split(" ") ?? [];
  const numbers = (name) => texts(name).map((text) => (text ? Number(text) : null));

  const asNumber = (text) => Number(text.replace("inf", "Infinity"));

  // A number as people type it: "0.8", "0,8" or "80%".
  const typed = ({ value }) => Number(value.replace(",", ".").replace("%", "")) / (value.includes("%") ? 100 : 1);

  function opening() {
    const { openings } = model(), label = element("class").value;
    return openings[`${element("segment").value},${label}`] ?? openings[`0,${label}`];
  }

  const instead = (why) => ({ step: opening().step, why: `${why} This is the opening threshold.`, fails: true });

  // Between two scores nothing changes, so a threshold has the counts of the next score up.
  function atThreshold(wish) {
    const { scores } = model(), thresholds = model().thresholds.map(asNumber), exact = { shown: wish, why: "This is your choice." };
    if (thresholds.includes(wish)) return { ...exact, step: thresholds.indexOf(wish) };
    if (scores) {
      const next = scores.find((score) => score >= wish) ?? Infinity;
      return { ...exact, step: thresholds.findLastIndex((each) => each <= next) };
    }
    const step = thresholds.findIndex((each) => each >= wish);
    const isLevel = ["tp", "fp"].every((count) => texts(count)[step] === texts(count)[step - 1]);
    if (isLevel) return { ...exact, step };
    return { step, why: `The page has no counts for ${wish}. This is the next threshold up that it has.` };
  }

  function atLeast(box, wish) {
    const rates = numbers(box.id), need = `a ${box.name} of at least ${wish}`;
    const meeting = [...rates.keys()].slice(1, -1).filter((step) => rates[step] !== null && rates[step] >= wish);
    if (!meeting.length) return instead(`No threshold on offer has ${need}.`);
    const [end, step] = box.name === "recall" ? ["highest", meeting.at(-1)] : ["lowest", meeting[0]];
    return { step, why: `This is the ${end} threshold on offer with ${need}.` };
  }

  // The step that the controls ask for, and why it is that one.
  function chosen() {
    const box = boxes.find((each) => each.value.trim());
    if (!box) return opening();
    const wish = typed(box);
    if (Number.isNaN(wish)) return instead(`“${box.value}” is no number.`);
    // No rate is over 1, so that was meant as a percentage.
    return box.name ? atLeast(box, wish > 1 && !box.value.includes("%") ? wish / 100 : wish) : atThreshold(wish);
  }

  function show() {
    const { thresholds, edges } = model(), { step, why, shown = thresholds[step].replace("inf", "∞"), fails = false } = chosen();
    Object.assign(slider, { max: thresholds.length - 2, value: step, ariaValueText: thresholds[step] });
    element("threshold").textContent = shown;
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
    const at = (i) => Object.fromEntries([["threshold", asNumber(thresholds[i])], ...fields.map((f, j) => [f, columns[j][i]])]);
    const bars = (side) => edges.slice(1).map((high, i) => ({ side, low: edges[i], high, share: numbers(side)[i] }));
    for (const [name, view] of Object.entries(views)) {
      if (name === "scores") view.data("bins", ["negative", "positive"].flatMap(bars));
      else view.data("curve", thresholds.map((_, i) => at(i)).reverse());
      view.data("point", [at(step)]).resize().runAsync();
    }
  }

  // The address keeps the choices through a reload. A notebook's frame has none to write to.
  function remember() {
    if (location.protocol === "about:") return;
    history.replaceState(null, "", `#${new URLSearchParams(controls.map(({ id, value }) => [id, value]))}`);
  }

  function followAddress() {
    form.reset();
    for (const [id, value] of new URLSearchParams(location.hash.slice(1))) {
      const control = controls.find((each) => each.id === id);
      if (control && (!control.options || value < control.options.length)) control.value = value;
    }
  }

  followAddress();
  addEventListener("hashchange", () => (followAddress(), show()));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    if (target.matches("input")) boxes.forEach((box) => box !== target && (box.value = ""));
    if (target === slider) boxes[0].value = model().thresholds[slider.value];
    // A threshold carries over to another model, unless that scores on another scale.
    const { thresholds } = model(), wish = typed(boxes[0]);
    if (target.matches("#model") && (wish < thresholds[1] || wish > thresholds.at(-2))) boxes[0].value = "";
    show();
    // Browsers limit how often the address may change, so a slide waits for its end.
    if (target !== slider) remember();
  });
  slider.addEventListener("change", remember);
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
