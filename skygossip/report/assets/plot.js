
const MOST_READ_OUT = 12;
const axisText = ({ label, unit }) => (unit ? `${label} (${unit})` : label);
const withUnit = (text, { unit }) => (unit === "%" ? `${text}%` : `${text} ${unit}`.trim());

function scaleOf(axis, values, from, to, spacing) {
  const warp = axis.log ? Math.log10 : (value) => value;
  let [least, most] = extent(values.filter((value) => value !== null && (!axis.log || value > 0)).map(warp));
  const margin = Math.max((most - (axis.least ?? least)) * 0.05, Math.abs(most) * (most === least ? 0.05 : 1e-6)) || 1;
  [least, most] = [axis.least ?? least - margin, axis.most ?? most + margin];
  if (axis.unit === "%") [least, most] = [Math.max(least, 0), Math.min(most, 102)];
  const count = Math.abs(to - from) / spacing;
  let ticks = ticksBetween(least, most, count, axis.whole || axis.log);
  if (axis.log) ticks = ticks.map((power) => 10 ** power);
  const place = (value) => from + ((to - from) * (clamp(warp(Math.max(value, axis.log ? 0 : -Infinity)), least, most) - least)) / (most - least);
  return Object.assign(place, { ticks });
}

function swatch({ mark, colour, style }) {
  if (mark === "column") return box(colour);
  const shape = mark === "point"
    ? svg("path", { d: MARKERS[style % MARKERS.length], transform: "translate(11,6)", fill: colour })
    : svg("path", { d: "M0,6h22", ...strokeOf({ mark, colour, style }) });
  return svg("svg", { width: 22, height: 12 }, shape);
}

function strokeOf({ mark, colour, style }) {
  const dashes = mark === "guide" ? "3 3" : DASHES[style % DASHES.length];
  return { fill: "none", stroke: colour, "stroke-width": mark === "guide" ? 1 : 2, "stroke-dasharray": dashes };
}

function marksOf(series, x, y) {
  const { mark, colour, style, low, high, left, right } = series;
  const path = (make) => series.x.map(make).join("");
  const along = (values) => series.x.map((value, at) => `${x(value)},${y(values[at] ?? series.y[at])}`);
  if (mark === "column") {
    const gap = x(right[0]) - x(left[0]) > 5 ? 0.5 : 0;
    const d = path((_, at) => `M${x(left[at]) + gap},${y(low[at])}H${x(right[at]) - gap}V${y(high[at])}H${x(left[at]) + gap}z`);
    return [svg("path", { d, fill: colour })];
  }
  if (mark === "point" || series.x.length === 1) {
    const bars = path((value, at) =>
      (low?.[at] == null ? "" : `M${x(value)},${y(low[at])}V${y(high[at])}`) +
      (left?.[at] == null ? "" : `M${x(left[at])},${y(series.y[at])}H${x(right[at])}`));
    const marker = (place) => svg("path", { d: MARKERS[style % MARKERS.length], transform: `translate(${place}) scale(1.2)`, fill: colour });
    return [svg("path", { d: bars, stroke: colour, "stroke-width": 1.2 }), ...along(series.y).map(marker)];
  }
  const line = svg("path", { d: `M${along(series.y).join("L")}`, "stroke-linejoin": "round", ...strokeOf(series) });
  if (!low) return [line];
  return [svg("path", { d: `M${[...along(low), ...along(high).reverse()].join("L")}z`, fill: colour, opacity: 0.16 }), line];
}

function drawPlot(holder, plot) {
  const every = plot.series.map((one) => ({ colour: "#0072B2", mark: "line", style: 0, ...one }));
  const data = every.filter((one) => one.mark !== "guide");
  const valuesOf = (...names) => every.flatMap((one) => names.flatMap((name) => one[name] ?? []));
  const stops = [...new Set(data.flatMap((one) => one.x))].sort((first, second) => first - second);
  const arePoints = data.every((one) => one.mark === "point");
  const cursor = svg("path", { stroke: INK, opacity: 0.45, fill: "none" });
  let x, y, top = 10, bottom, stop = -1, singledOut = null;

  function draw(picture, width) {
    const height = clamp(width * 0.6, 220, 300);
    bottom = height - 40;
    y = scaleOf(plot.y, valuesOf("y", "low", "high"), bottom, top, 30);
    const left = 30 + 6.8 * Math.max(...y.ticks.map((tick) => tickText(tick).length), 1), right = width - 12;
    x = scaleOf(plot.x, valuesOf("x", "left", "right"), left, right, 56);
    const text = (words, attributes) => svg("text", { "text-anchor": "middle", ...attributes }, words);
    picture.replaceChildren(
      svg("path", { d: y.ticks.map((tick) => `M${left},${y(tick)}H${right}`).join(""), stroke: RULE }),
      ...every.map((one) => svg("g", { opacity: singledOut && one !== singledOut ? 0.12 : 1 }, ...marksOf(one, x, y))),
      svg("path", { d: `M${left},${bottom}H${right}${x.ticks.map((tick) => `M${x(tick)},${bottom}v4`).join("")}`, stroke: "#8793a0" }),
      ...y.ticks.map((tick) => text(tickText(tick), { x: left - 6, y: y(tick) + 4, "text-anchor": "end" })),
      ...x.ticks.map((tick) => text(tickText(tick), { x: x(tick), y: bottom + 17 })),
      text(axisText(plot.x) + (plot.x.log ? ", log scale" : ""), { x: (left + right) / 2, y: height - 4, class: "label" }),
      text(axisText(plot.y) + (plot.y.log ? ", log scale" : ""), { transform: `translate(12,${(top + bottom) / 2}) rotate(-90)`, class: "label" }),
      cursor,
    );
    filled(picture, { width, height }, []);
  }

  function valueAt(series, wanted) {
    const at = firstWhere(series.x.length, (index) => series.x[index] > wanted) - 1;
    if (at < 0 || wanted > series.x.at(-1) || (series.mark === "column" && !series.y[at])) return [];
    const hasBand = series.mark !== "column" && series.low?.[at] != null && series.low[at] !== series.high[at];
    const band = hasBand ? ` (${figure(series.low[at])} to ${figure(series.high[at])})` : "";
    return [[swatch(series), `${shortened(series.name, 40)}: ${withUnit(figure(series.y[at]), plot.y)}${band}`]];
  }

  function readAt(index) {
    const wanted = stops[(stop = clamp(index, 0, stops.length - 1))];
    const lines = (singledOut ? [singledOut] : data).flatMap((one) => valueAt(one, wanted));
    if (lines.length > MOST_READ_OUT) lines.splice(MOST_READ_OUT, Infinity, "Choose one in the key to see the others");
    const { left, right } = data[0], isBin = !arePoints && left && right[stop] - left[stop] > 1;
    const where = isBin ? `${figure(left[stop] + 0.5)} to ${figure(right[stop] - 0.5)}` : withUnit(figure(wanted), plot.x);
    cursor.setAttribute("d", `M${x(wanted)},${top}V${bottom}`);
    return { x: x(wanted), y: top, lines: [`${plot.x.label}: ${where}`, ...lines] };
  }

  function point(across) {
    const after = Math.min(firstWhere(stops.length, (index) => x(stops[index]) >= across), stops.length - 1);
    return readAt(after > 0 && across - x(stops[after - 1]) < x(stops[after]) - across ? after - 1 : after);
  }

  const { redraw } = framed(holder, plot.title, {
    draw, point, step: (across) => readAt(stop + across), leave: () => cursor.removeAttribute("d"),
  });
  const isPlain = (one) => one.mark === "guide" || data.length === 1;
  const entries = every.filter((one) => one.name !== "Mean" || data.length > 1).map((one) => {
    if (isPlain(one)) return html("li", {}, swatch(one), one.name);
    const button = html("button", { type: "button", "aria-pressed": false, title: "Show this alone" }, swatch(one), one.name);
    button.onclick = () => {
      singledOut = singledOut === one ? null : one;
      for (const other of holder.querySelectorAll("button")) other.ariaPressed = other === button && singledOut !== null;
      redraw();
    };
    return html("li", {}, button);
  });
  holder.append(html("ul", { class: "key" }, ...entries));
  redraw();
}
