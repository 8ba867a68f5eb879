// Plays the frames that replay.py packs. Users' names only ever become text nodes.
"use strict";
(() => {
  const [UP, DOWN, ABSENT] = [0, 1, 2];
  const SENSOR_STATES = ["working", "crashed", "lying", "asleep"];
  const COLOURS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
  const MARGIN = 26, TALLEST = 420, NAMED_SENSORS = 32, FRAME_MILLISECONDS = 80;

  const part = (name) => document.getElementById(`replay-${name}`);
  const data = JSON.parse(part("frames").textContent);
  const unpacked = (name, Kind) => data[name] && new Kind(Uint8Array.from(atob(data[name]), (c) => c.charCodeAt(0)).buffer);
  const [exponents, places, target, estimates] = ["exponents", "places", "target", "estimates"].map((name) => unpacked(name, Float32Array));
  const [senders, receivers] = ["senders", "receivers"].map((name) => unpacked(name, Uint16Array) || []);
  const [linkStates, sensorStates] = ["linkStates", "sensorStates"].map((name) => unpacked(name, Uint8Array));
  const count = data.sensors.length, frames = data.steps.length, [low, high] = data.scale;
  const scene = part("scene"), slider = part("slider"), choice = part("algorithm"), button = part("play");

  // An undirected link is drawn once, from the states of its two directions.
  const numbers = new Map(Array.from(senders, (sender, n) => [sender * count + receivers[n], n]));
  const links = Array.from(senders, (a, n) => ({ a, b: receivers[n], there: n, back: data.directed ? n : numbers.get(receivers[n] * count + a) }))
    .filter(({ a, b }) => data.directed || a < b);

  function added(parent, tag, text = "") {
    const element = parent.appendChild(document.createElementNS(scene.namespaceURI, tag));
    element.textContent = text;
    return element;
  }
  const set = (element, attributes) => Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  const dots = data.sensors.map(() => added(part("sensors"), "path"));
  const names = count > NAMED_SENSORS ? [] : data.sensors.map((name) => added(part("names"), "text", name.length > 14 ? `${name.slice(0, 13)}…` : name));
  let frame = 0, picked = -1, timer = null, zoom = 1, left = 0, bottom = 0, radius = 1;

  const onScreen = (points, n) => [left + zoom * points[2 * n], bottom - zoom * points[2 * n + 1]];
  const placeOf = (sensor) => onScreen(places, (places.length > 2 * count ? frame * count : 0) + sensor);
  const isDrawn = (point) => point.every((value) => Math.abs(value) < 1e6);
  const exponentOf = (sensor) => exponents[(choice.selectedIndex * frames + frame) * count + sensor];
  const stateOf = (sensor) => SENSOR_STATES[sensorStates[frame * count + sensor]];
  const circle = ([x, y], r) => `M${x - r},${y}a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`;
  const diamond = ([x, y], r) => `M${x - r},${y}l${r},${-r} ${r},${r} ${-r},${r}z`;
  const cross = ([x, y], r) => `M${x - r},${y - r}l${2 * r},${2 * r}m0,${-2 * r}l${-2 * r},${2 * r}`;
  const written = (value) => (value === 0 ? "0" : value >= 0.001 && value < 1000 ? `${+value.toPrecision(3)}` : value.toExponential(2).replace(".00", ""));

  function linkState({ there, back }) {
    const states = [there, back].map((n) => linkStates[frame * senders.length + n]);
    if (states.includes(ABSENT)) return "absent";
    return states.every((state) => state === UP) ? "up" : states.every((state) => state === DOWN) ? "down" : "half";
  }

  function colour(exponent) {
    if (Number.isNaN(exponent)) return "#fff";
    const along = (COLOURS.length - 1) * Math.min(1, Math.max(0, (exponent - low) / (high - low)));
    const below = Math.min(Math.floor(along), COLOURS.length - 2);
    return `rgb(${COLOURS[below].map((value, n) => Math.round(value + (along - below) * (COLOURS[below + 1][n] - value)))})`;
  }

  function line(from, to) {
    const path = `M${from}L${to}`, length = Math.hypot(to[0] - from[0], to[1] - from[1]);
    if (!data.directed || !length) return path;
    const [x, y] = [0, 1].map((n) => (to[n] - from[n]) / length), tip = [0, 1].map((n) => from[n] + 0.7 * (to[n] - from[n]));
    return `${path}M${tip[0] - 7 * x - 4 * y},${tip[1] - 7 * y + 4 * x}L${tip}L${tip[0] - 7 * x + 4 * y},${tip[1] - 7 * y - 4 * x}`;
  }

  function drawLinks() {
    const paths = { up: [], down: [], half: [] };
    for (const link of links) {
      const state = linkState(link);
      if (state !== "absent") paths[state].push([placeOf(link.a), placeOf(link.b)]);
    }
    for (const [state, ends] of Object.entries(paths)) {
      set(part(state), { d: ends.filter((pair) => pair.every(isDrawn)).map((pair) => line(...pair)).join("") });
    }
    const down = paths.down.length + paths.half.length;
    return `Links down: ${down} of ${down + paths.up.length}.`;
  }

  function drawSensors() {
    dots.forEach((dot, sensor) => {
      const place = placeOf(sensor), state = stateOf(sensor), shown = isDrawn(place);
      const shape = state === "crashed" ? cross(place, 0.7 * radius) : state === "lying" ? diamond(place, 1.4 * radius) : circle(place, radius);
      set(dot, { d: shown ? shape : "", class: state, fill: colour(exponentOf(sensor)) });
      if (names[sensor]) set(names[sensor], shown ? { x: place[0], y: place[1] - radius - 4, display: "" } : { display: "none" });
    });
  }

  function drawTarget() {
    const trail = Array.from({ length: frame + 1 }, (_, n) => onScreen(target, n)).filter(isDrawn);
    const now = onScreen(target, frame), estimate = onScreen(estimates, choice.selectedIndex * frames + frame);
    set(part("trail"), { d: trail.length ? `M${trail.join("L")}` : "" });
    set(part("target"), { d: isDrawn(now) ? circle(now, 4) : "" });
    set(part("estimate"), { d: isDrawn(estimate) ? circle(estimate, 8) : "" });
  }

  function describe() {
    set(part("picked"), { d: picked >= 0 && isDrawn(placeOf(picked)) ? circle(placeOf(picked), radius + 5) : "" });
    if (picked < 0) return "Point at a sensor or tap it, or focus the network and use the arrow keys.";
    const exponent = exponentOf(picked), state = stateOf(picked);
    const error = Number.isNaN(exponent) ? "no error to show" : `a squared error of ${written(10 ** exponent)}`;
    const cut = links.filter((link) => (link.a === picked || link.b === picked) && ["down", "half"].includes(linkState(link)))
      .map(({ a, b }) => data.sensors[a === picked ? b : a]);
    const others = cut.length ? ` Links down with: ${cut.slice(0, 8).join(", ")}${cut.length > 8 ? ", …" : ""}.` : "";
    return `Sensor ${data.sensors[picked]} ${state === "working" ? "" : `is ${state}, and `}has ${error}.${others}`;
  }

  function draw() {
    const step = data.steps[frame], during = Math.max(0, step - 1), linksDown = drawLinks();
    const faults = data.faults.filter(({ start, stop }) => start <= during && (stop === null || during < stop)).map(({ name }) => name);
    drawSensors();
    if (target) drawTarget();
    slider.value = frame;
    set(slider, { "aria-valuetext": `step ${step}` });
    part("status").textContent = `Step ${step.toLocaleString("en")}. ${linksDown}${faults.length ? ` Faults: ${faults.slice(0, 4).join(", ")}${faults.length > 4 ? ", …" : ""}.` : ""}`;
    part("values").textContent = describe();
  }

  // The scene is laid out in the screen's own pixels, so that names stay legible on a phone.
  function fit() {
    const width = scene.parentElement.clientWidth, [wide, tall] = data.box;
    zoom = Math.min((width - 2 * MARGIN) / (wide || 1e-9), (TALLEST - 2 * MARGIN) / (tall || 1e-9), width);
    left = (width - zoom * wide) / 2;
    bottom = MARGIN + zoom * tall;
    radius = Math.max(2.5, Math.min(10, zoom / Math.sqrt(count) / 10));
    set(scene, { viewBox: `0 0 ${width} ${bottom + MARGIN}` });
    draw();
  }

  function play(wanted) {
    clearInterval(timer);
    if (wanted && frame === frames - 1) frame = 0;
    timer = wanted ? setInterval(() => { frame += 1; draw(); if (frame === frames - 1) play(false); }, FRAME_MILLISECONDS) : null;
    button.textContent = wanted ? "Pause" : "Play";
    set(part("values"), { "aria-live": wanted ? "off" : "polite" });
  }

  function pick(sensor) {
    picked = sensor;
    part("values").textContent = describe();
  }

  function pickNearest(event) {
    const box = scene.getBoundingClientRect(), x = event.clientX - box.left, y = event.clientY - box.top;
    const distances = dots.map((_, sensor) => placeOf(sensor)).map((place) => (isDrawn(place) ? Math.hypot(place[0] - x, place[1] - y) : Infinity));
    const nearest = Math.min(...distances);
    if (nearest < MARGIN) pick(distances.indexOf(nearest));
  }

  data.algorithms.forEach((name) => choice.add(new Option(name)));
  choice.selectedIndex = data.chosen;
  slider.max = frames - 1;
  part("low").textContent = `≤ ${written(10 ** low)}`;
  part("high").textContent = `≥ ${written(10 ** high)}`;
  part("colours").style.background = `linear-gradient(to right, ${COLOURS.map((rgb) => `rgb(${rgb})`)})`;

  // The key explains only what this run has.
  const occurs = new Set(Array.from(new Set(sensorStates), (state) => SENSOR_STATES[state]));
  for (frame = 0; frame < frames; frame++) links.forEach((link) => occurs.add(linkState(link)));
  if (target) occurs.add("target");
  document.querySelectorAll("#replay [data-key]").forEach((entry) => { entry.hidden = !occurs.has(entry.dataset.key); });
  frame = 0;

  button.addEventListener("click", () => play(timer === null && frames > 1));
  slider.addEventListener("input", () => { play(false); frame = slider.valueAsNumber; draw(); });
  choice.addEventListener("change", draw);
  scene.addEventListener("pointermove", pickNearest);
  scene.addEventListener("pointerdown", pickNearest);
  scene.addEventListener("focus", () => pick(Math.max(0, picked)));
  scene.addEventListener("keydown", (event) => {
    const move = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (!move) return;
    event.preventDefault();
    pick((picked + move + count) % count);
  });
  window.addEventListener("resize", fit);
  part("player").hidden = false;
  fit();
})();
