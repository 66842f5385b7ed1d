const SIDE = 1000, EMPTY = 255;

// Text always goes in as text, never as markup.
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(child => child));
  return element;
}

function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), letter => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

const plain = text => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().trim();
const percent = share => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;

// Choices live in the browser's history, so that Back finds them as they were left.
const recalled = key => history.state?.[key];
const remember = (key, value) => history.replaceState({ ...history.state, [key]: value }, "");

// Tables

for (const box of document.querySelectorAll(".table")) {
  const body = box.querySelector("tbody"), search = box.querySelector("input"), download = box.querySelector(".download");
  for (const head of box.querySelectorAll("th")) {
    head.firstChild.addEventListener("click", () => {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      for (const other of head.parentElement.children) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const value = row => row.cells[head.cellIndex].dataset.value ?? row.cells[head.cellIndex].textContent;
      const compare = (a, b) => (a === "") - (b === "") || sign * (isNaN(a - b) ? a.localeCompare(b) : a - b);
      body.append(...[...body.rows].sort((a, b) => compare(value(a), value(b))));
    });
  }
  search?.addEventListener("input", () => {
    const words = plain(search.value).split(/\s+/);
    for (const row of body.rows) {
      const text = plain([...row.cells].map(cell => cell.textContent).join(" "));
      row.hidden = !words.every(word => text.includes(word));
    }
  });
  download?.addEventListener("click", async () => {
    const href = URL.createObjectURL(await unpack(download.dataset.packed).blob());
    make("a", { href, download: box.dataset.file.replaceAll("/", "-") }).click();
  });
}

// Figures have links to their files only while the page lies among them.
if (decodeURIComponent(location.pathname).endsWith(`/results/${document.querySelector("main").dataset.folder}/report.html`)) {
  for (const file of document.querySelectorAll("[data-figure]")) {
    const link = kind => make("a", { href: `${file.dataset.figure}.${kind}` }, kind.toUpperCase());
    file.replaceChildren(link("png"), " ", link("pdf"));
  }
}

// On paper, folds are open and tables whole.
let opened = [];
addEventListener("beforeprint", () => {
  opened = [...document.querySelectorAll("details:not(.aside, [open])")];
  for (const fold of opened) fold.open = true;
});
addEventListener("afterprint", () => opened.forEach(fold => (fold.open = false)));

// Maps

function trace(points, scale) {
  const path = new Path2D();
  for (let place = 0; place < points.length; place += 2) {
    if (points[place] !== null) path[points[place - 2] == null ? "moveTo" : "lineTo"](points[place] * scale, points[place + 1] * scale);
  }
  return path;
}

// A layer's value at any pixel, between those of its raster.
function sampler(layer, number, columns, canvas) {
  const bytes = layer.maps[number], rows = bytes.length / columns;
  const between = (pixel, pixels, count) => Math.min(Math.max(((pixel + 0.5) / pixels) * count - 0.5, 0), count - 1.001);
  return (x, y) => {
    const column = between(x, canvas.width, columns), row = between(y, canvas.height, rows);
    const first = Math.floor(row) * columns + Math.floor(column), across = column % 1, down = row % 1;
    const a = bytes[first], b = bytes[first + 1], c = bytes[first + columns], d = bytes[first + columns + 1];
    const nearest = bytes[Math.round(row) * columns + Math.round(column)];
    if (nearest === EMPTY) return NaN;
    const mixed = (a + (b - a) * across) * (1 - down) + (c + (d - c) * across) * down;
    return layer.low + layer.step * (Math.max(a, b, c, d) === EMPTY ? nearest : mixed);
  };
}

function band(map, value) {
  let place = 0;
  while (place < map.levels.length && value >= map.levels[place]) place++;
  return place;
}

function shade(canvas, map, number) {
  const image = new ImageData(canvas.width, canvas.height), value = sampler(map.values, number, map.columns, canvas);
  const line = map.lines && sampler(map.lines, number, map.columns, canvas);
  const colours = map.colours.map(hex => [1, 3, 5].map(start => parseInt(hex.slice(start, start + 2), 16)));
  for (let y = 0; y < canvas.height; y++) {
    for (let x = 0; x < canvas.width; x++) {
      const here = value(x, y), at = 4 * (y * canvas.width + x);
      if (isNaN(here)) continue;
      let light = 1;
      if (line) {
        // The distance to the nearest contour, in pixels.
        const height = line(x, y), slope = Math.hypot(line(x + 1, y) - height, line(x, y + 1) - height);
        const distance = Math.abs(height - Math.round(height / map.lines.interval) * map.lines.interval) / slope;
        if (distance < 1.1) light = Math.max(distance - 0.1, 0.1);
      }
      const colour = colours[band(map, here)];
      for (let part = 0; part < 3; part++) image.data[at + part] = colour[part] * light;
      image.data[at + 3] = 255;
    }
  }
  const context = canvas.getContext("2d");
  context.putImageData(image, 0, 0);
  context.globalCompositeOperation = "destination-in";
  context.fill(trace(map.edge, canvas.width / SIDE));
  context.globalCompositeOperation = "source-over";
}

function dot(context, map, site, colour, radius) {
  const scale = context.canvas.width / SIDE;
  context.beginPath();
  context.arc(map.points[2 * site] * scale, map.points[2 * site + 1] * scale, radius, 0, 2 * Math.PI);
  Object.assign(context, { fillStyle: colour, strokeStyle: "#444", lineWidth: 1 });
  context.fill();
  context.stroke();
}

function outline(map, label, width, behind = () => {}) {
  width = Math.round(width * Math.min(1, SIDE / map.height));
  const canvas = make("canvas", { width, height: Math.max(2, Math.round((width * map.height) / SIDE)), role: "img", ariaLabel: label });
  behind(canvas);
  const context = canvas.getContext("2d"), coast = trace(map.coast, width / SIDE);
  for (const [strokeStyle, lineWidth] of [["#ffffffa0", 2.6], ["#444", 1]]) Object.assign(context, { strokeStyle, lineWidth }).stroke(coast);
  return canvas;
}

function mapFigure(map, number, title = "", width = 480) {
  const canvas = outline(map, title + map.label, width, canvas => map.edge && shade(canvas, map, number));
  map.values.maps[number].forEach((byte, site) => {
    if (!map.points || byte === EMPTY || map.points[2 * site] === null) return;
    const colour = map.colours[band(map, map.values.low + map.values.step * byte)];
    dot(canvas.getContext("2d"), map, site, colour, (map.points.length > 600 ? 0.007 : 0.015) * width);
  });
  const every = Math.ceil(map.levels.length / 5), zero = map.levels.findIndex(level => Math.abs(level) < 1e-12);
  const bar = map.colours.map((colour, place) => {
    const isLabelled = place < map.levels.length && (place - Math.max(zero, 0)) % every === 0;
    const end = place === 0 ? "min" : place === map.levels.length ? "max" : "";
    const isUsed = !end || [end, "both"].includes(map.extend);
    return make("i", { style: isUsed ? `background: ${colour}` : "flex: 0" }, isLabelled && make("span", {}, `${+map.levels[place].toPrecision(6)}`));
  });
  const caption = make("figcaption", {}, `${title}${map.label}.${map.note ? ` ${map.note}.` : ""}`);
  return make("figure", {}, canvas, make("div", { className: "bar" }, ...bar), caption);
}

// Things to look up

const data = await unpack(document.getElementById("looked-up").textContent).json();
const classifications = new Map(data.classifications), stations = data.stations.list;
const dateBox = document.querySelector(".lookup.date"), stationBox = document.querySelector(".lookup.station");
const named = (found, number) => `${found.names[number]}${found.descriptions[number] ? `: ${found.descriptions[number]}` : ""}`;

function pointTo(box, text, className = "") {
  return make("button", { className, onclick: () => {
    const input = box.querySelector("input");
    input.value = text;
    input.dispatchEvent(new Event("input"));
    input.focus();
  } }, text);
}

function showPattern(box, found) {
  const key = `pattern ${box.dataset.classification}`, view = make("div", { ariaLive: "polite" });
  const select = make("select", { autocomplete: "off" }, ...found.names.map(name => make("option", {}, name)));
  const draw = () => {
    const number = select.selectedIndex, [link] = found.links, typical = found.typical[number + 1];
    const days = found.days.flatMap((day, place) => (found.labels[place].includes(number + 1) ? [[day, link?.permille[place] > 0]] : []));
    const months = found.months.map((month, place) => `${month} ${percent(found.monthly[number][place])}`);
    view.replaceChildren(
      make("p", {}, make("strong", {}, `Pattern ${named(found, number)}.`), ` It holds ${percent(found.frequency[number])} of the time (${months.join(", ")}).`),
      ...found.links.filter(link => link.lifts[number]).map(link => make("p", {}, `‘${link.events}’: ${link.lifts[number]}.`)),
      make("div", { className: "maps" }, ...[...found.maps, ...found.links.flatMap(link => link.maps)].map(map => mapFigure(map, number))),
      make("p", {}, `It occurs on ${days.length.toLocaleString("en")} days.`, typical && ` The most typical is ${typical}.`, link && ` Days with ‘${link.events}’ are bold.`),
      make("div", { className: "days", tabIndex: 0 }, ...days.map(([day, hasEvent]) => pointTo(dateBox, day, hasEvent ? "eventful" : ""))),
    );
  };
  select.selectedIndex = recalled(key) ?? box.dataset.pattern - 1;
  select.addEventListener("change", () => (remember(key, select.selectedIndex), draw()));
  box.append(make("label", {}, "Choose a pattern ", select), view);
  // Folded ones wait until they are seen.
  const fold = box.closest("details");
  if (fold && !fold.open) fold.addEventListener("toggle", draw, { once: true });
  else draw();
}

function onDate(text) {
  const parts = text.match(/^(\d{4})\D(\d{1,2})\D(\d{1,2})(?!\d)/);
  if (!parts) return [make("p", {}, "Write the date as year-month-day.")];
  if (parts[2] > 12 || parts[3] > 31 || !(parts[2] * parts[3])) return [make("p", {}, "There is no such date. Write year-month-day.")];
  const day = parts.slice(1).map(part => part.padStart(2, "0")).join("-"), lines = [], maps = [];
  for (const [name, found] of classifications) {
    const place = found.days.indexOf(day);
    if (place < 0) continue;
    const [number, ...others] = found.labels[place].map(label => label - 1);
    const also = others.length ? ` Less often that day: ${others.map(other => found.names[other]).join(", ")}.` : "";
    lines.push(`In ‘${name}’ it has pattern ${named(found, number)}.${also}`);
    if (!maps.length) maps.push(...found.maps.map(map => mapFigure(map, number, `The mean of pattern ${found.names[number]} of ‘${name}’: `)));
    for (const link of found.links.filter(link => link.permille[place] >= 0)) {
      lines.push(`‘${link.events}’ occur ${link.is_series ? "in" : "at"} ${link.permille[place] / 10}% of ${link.is_series ? "that day" : "the sites, on average over that day"}.`);
    }
  }
  for (const [name, spells] of data.spells) {
    for (const [start, end, hours] of spells.filter(([start, end]) => start.slice(0, 10) <= day && day <= end.slice(0, 10))) {
      lines.push(`A spell of ‘${name}’ runs from ${start} to ${end}, for ${hours} h.`);
    }
  }
  const struck = [...new Set(stations.flatMap(station => Object.keys(station.days)))].flatMap(events => {
    const names = stations.filter(station => Object.hasOwn(station.days, events) && station.days[events].includes(day)).map(station => station.name);
    return names.length ? [make("p", {}, `Stations with ‘${events}’:`), make("div", { className: "days" }, ...names.map(name => pointTo(stationBox, name)))] : [];
  });
  if (!lines.length && !struck.length) lines.push(`The study has no pattern and no spell on ${day}. The section “The data” has its period.`);
  return [...[...new Set(lines)].map(line => make("p", {}, line)), ...struck, make("div", { className: "maps" }, ...maps)];
}

function atStation(text) {
  const exact = stations.filter(station => plain(station.name) === plain(text) || plain(station.name).endsWith(`(${plain(text)})`));
  const matches = exact.length ? exact : stations.filter(station => plain(station.name).includes(plain(text)));
  if (matches.length !== 1) {
    const choices = make("div", { className: "days" }, ...matches.map(station => pointTo(stationBox, station.name)));
    return [make("p", {}, `${matches.length || "No"} stations match.`), choices];
  }
  const [station] = matches, [found] = classifications.values(), map = data.stations.map;
  const strongest = station.strongest.map(([events, time, value]) => {
    const label = found?.labels[found.days.indexOf(time.slice(0, 10))]?.[0];
    return make("li", {}, pointTo(dateBox, time), `${value} (‘${events}’${label ? `, pattern ${found.names[label - 1]}` : ""})`);
  });
  const canvas = map && outline(map, `Where ${station.name} lies`, 480);
  if (canvas) {
    const sites = [...stations.keys()].filter(site => map.points[2 * site] !== null), context = canvas.getContext("2d");
    for (const site of sites) dot(context, map, site, "#ccc", 3.5);
    for (const site of sites.filter(site => stations[site] === station)) dot(context, map, site, "#d55e00", 9);
  }
  return [
    make("p", {}, make("strong", {}, `${station.name}.`), ` ${station.facts.join(" ")}`),
    make("div", { className: "maps" }, canvas && make("figure", {}, canvas), strongest.length && make("div", {}, "Its strongest events:", make("ol", { className: "days", style: "max-height: none" }, ...strongest))),
  ];
}

function showSearch(box, label, example, answer, options = []) {
  const key = box.dataset.what, input = make("input", { autocomplete: "off", placeholder: example, value: recalled(key) ?? "" });
  const view = make("div", { ariaLive: "polite" }), list = make("datalist", { id: `${key}-names` }, ...options.map(value => make("option", { value })));
  const draw = () => {
    box.classList.toggle("chosen", Boolean(input.value));
    view.replaceChildren(...(input.value.trim() ? answer(input.value.trim()) : []));
  };
  input.setAttribute("list", list.id);
  input.addEventListener("input", () => (remember(key, input.value), draw()));
  box.append(make("label", {}, `${label} `, input), list, view);
  draw();
}

const firstDay = data.classifications[0]?.[1].days[0] ?? data.spells[0]?.[1][0]?.[0] ?? stations[0]?.strongest[0]?.[1];
for (const box of document.querySelectorAll(".lookup")) {
  const { what, classification, pattern } = box.dataset, found = classifications.get(classification);
  if (what === "pattern" && found) showPattern(box, found);
  else if (what === "answer" && found?.maps.length) {
    box.append(make("div", { className: "maps" }, mapFigure(found.maps[0], pattern - 1, `Pattern ${found.names[pattern - 1]}: `, 800)));
  } else if (what === "date" && firstDay) showSearch(box, "Look up a date", firstDay.slice(0, 10), onDate);
  else if (what === "station" && stations.length) showSearch(box, "Look up a station", stations[0].name, atStation, stations.map(station => station.name));
  box.hidden = !box.firstChild;
}
for (const section of document.querySelectorAll("section#look-up:not(:has(.lookup:not([hidden])))")) {
  section.hidden = document.querySelector('nav a[href="#look-up"]').hidden = true;
}
document.body.dataset.ready = "";
