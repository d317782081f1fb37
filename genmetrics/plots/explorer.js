// Called when a menu changes. `runs` holds every run, and `shown` those that are drawn.
function ranks(values) {
  const sorted = [...values].sort((a, b) => a - b)
  return values.map(value => (sorted.indexOf(value) + sorted.lastIndexOf(value) + 1 - values.length) / 2)
}

export default ({runs, shown, plot, metric, target, group, filters, labels, signs, key, caption, details, hint}) => {
  const all = runs.data, x = all[metric.value], y = all[target.value]
  const rows = [...all.run.keys()].filter(row =>
    Number.isFinite(x[row] + y[row]) &&
    filters.every(menu => menu.value == "" || all[`level ${menu.name}`][row] == menu.value))
  const order = all[`order ${group.value}`]
  rows.sort((a, b) => order[a] - order[b])  // the key lists the levels as they first appear
  const pick = column => rows.map(row => all[column][row])
  shown.selected.indices = []
  shown.data = {
    x: pick(metric.value), y: pick(target.value), run: pick("run"), settings: pick("settings"),
    colour: pick(`colour ${group.value}`), group: pick(`level ${group.value}`),
  }
  const colours = new Map(shown.data.group.map((level, row) => [new Option(level).innerHTML, shown.data.colour[row]]))
  key.text = [...colours].map(([level, colour]) =>
    `<span style="white-space: nowrap; margin-right: .6em"><b style="color: ${colour}; font: 20px/14px sans-serif">●</b> ${level}</span>`).join(" ")
  plot.below[0].axis_label = labels[metric.value]
  plot.left[0].axis_label = labels[target.value]
  plot.reset.emit()  // a zoom belongs to the values that were drawn before
  details.text = `A ${signs[metric.value] < 0 ? "smaller" : "larger"} ${metric.value} is meant to be better. ${hint}`

  const a = ranks(shown.data.x), b = ranks(shown.data.y)
  const dot = (u, v) => u.reduce((sum, value, row) => sum + value * v[row], 0)
  const rho = signs[metric.value] * signs[target.value] * dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b))
  const count = `${rows.length} of ${all.run.length} runs.`
  caption.text = rows.length == 0 ? "No run has these settings and values."
    : rows.length < 3 || Number.isNaN(rho) ? count
    : `${count} Signed correlation: ${rho < 0 ? "−" : "+"}${Math.abs(rho).toFixed(2)}`
}
