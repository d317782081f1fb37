// `runs` holds every run of every study, and `shown` those that are drawn.
const REACH = 20  // pixels from the pointer to the nearest run

function ranks(values) {
  const sorted = [...values].sort((a, b) => a - b)
  return values.map(value => (sorted.indexOf(value) + sorted.lastIndexOf(value) + 1 - values.length) / 2)
}

// The rows that pass the filters. With a setting to vary, those of the fullest set that agrees in all the others but the seed.
function chosen({runs, study, metric, target, vary, filters}) {
  const all = runs.data, level = (name, row) => all[`level ${name}`][row]
  const rows = [...all.run.keys()].filter(row =>
    all.study[row] == study.value && Number.isFinite(all[metric.value][row] + all[target.value][row]) &&
    filters.every(menu => menu.value == "" || level(menu.name, row) == menu.value))
  if (!vary.value || !rows.length) return [rows, ""]
  // At equal steps, the epochs follow from the sample size.
  const free = [vary.value, "seed", ...(vary.value == "samples" ? ["epochs"] : [])]
  const held = filters.filter(menu => !free.includes(menu.name) && new Set(rows.map(row => level(menu.name, row))).size > 1)
  const sets = new Map()
  for (const row of rows) {
    const name = held.map(menu => `${menu.title} ${level(menu.name, row)}`).join(", ")
    sets.set(name, [...(sets.get(name) ?? []), row])
  }
  const size = set => new Set(set.map(row => level(vary.value, row))).size * rows.length + set.length
  const [name, fullest] = [...sets].reduce((best, next) => size(next[1]) > size(best[1]) ? next : best)
  return [fullest, name && ` Held at ${name}.`]
}

function redraw(parts) {
  const {runs, shown, plot, study, metric, target, group, labels, signs, key, caption, details, hint} = parts
  const all = runs.data, [rows, held] = chosen(parts), order = all[`order ${group.value}`]
  rows.sort((a, b) => order[a] - order[b])  // the key lists the levels as they first appear
  const pick = column => rows.map(row => all[column][row])
  shown.selected.indices = []
  shown.data = {
    x: pick(metric.value), y: pick(target.value), run: pick("run"), settings: pick("settings"), colour: pick(`colour ${group.value}`),
  }
  const colours = new Map(pick(`level ${group.value}`).map((level, row) => [new Option(level).innerHTML, shown.data.colour[row]]))
  key.text = [...colours].map(([level, colour]) =>
    `<span style="white-space: nowrap; margin-right: .6em"><b style="color: ${colour}; font: 20px/14px sans-serif">●</b> ${level}</span>`).join(" ")
  plot.below[0].axis_label = labels[metric.value]
  plot.left[0].axis_label = labels[target.value]
  plot.reset.emit()  // a zoom belongs to the values that were drawn before
  details.text = `A ${signs[metric.value] < 0 ? "smaller" : "larger"} ${metric.value} is meant to be better. ${hint}`

  const a = ranks(shown.data.x), b = ranks(shown.data.y)
  const dot = (u, v) => u.reduce((sum, value, row) => sum + value * v[row], 0)
  const rho = signs[metric.value] * signs[target.value] * dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b))
  const count = `${rows.length} of ${all.study.filter(name => name == study.value).length} runs.`
  const score = rows.length < 3 || Number.isNaN(rho) ? "" : ` Signed correlation: ${rho < 0 ? "−" : "+"}${Math.abs(rho).toFixed(2)}.`
  caption.text = rows.length ? count + score + held : "No run has these settings and values."
}

function describe({shown, plot, details, values}, {x, y}) {
  const data = shown.data, pixels = (offset, range, size) => offset / (range.end - range.start) * size
  const distances = data.x.map((_, row) =>
    Math.hypot(pixels(data.x[row] - x, plot.x_range, plot.inner_width), pixels(data.y[row] - y, plot.y_range, plot.inner_height)))
  const row = distances.indexOf(Math.min(...distances))
  if (!(distances[row] < REACH)) return
  shown.selected.indices = [row]
  const value = (axis, numbers) => `${axis[0].axis_label} ${Number(numbers[row].toPrecision(4))}`
  details.text = `Run ${data.run[row]}: ${value(plot.below, data.x)}, ${value(plot.left, data.y)}${values && ` (${values})`}; ${data.settings[row]}`
}

export default (parts, cause) => {
  if (cause == parts.vary && cause.value) parts.group.value = cause.value
  return cause?.sx === undefined ? redraw(parts) : describe(parts, cause)
}
