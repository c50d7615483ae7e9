import { html, loadStyle, useLayoutEffect, useRef } from "../../lib/html.js";
import { isDark } from "../../ui/shell.js";
import { uPlot } from "../../vendor/uplot.js";

await loadStyle(new URL("../../vendor/uplot.css", import.meta.url));

const HEIGHT = 150;
/** So that the first few points are not stretched over the whole width. */
const LEAST_SECONDS = 60;

/**
 * @param {number[]} times
 * @returns {[number, number]}
 */
function span(times) {
  const last = times.at(-1) ?? Date.now() / 1000;
  return [Math.min(times[0] ?? last, last - LEAST_SECONDS), last];
}

/**
 * Lines over time, with their latest values as text.
 * @param {{title: string, times: number[], format: (value: number) => string,
 *   lines: {title: string, colour: string, values: (number | null)[]}[]}} props `colour` names a CSS variable.
 */
export function Chart({ title, times, lines, format }) {
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  const plot = useRef(/** @type {uPlot | null} */ (null));
  const dark = isDark.use();

  useLayoutEffect(() => {
    const element = /** @type {HTMLElement} */ (box.current);
    // A canvas knows no variables.
    const colour = (/** @type {string} */ name) => {
      element.style.color = `var(--${name})`;
      return getComputedStyle(element).color;
    };
    const axis = { stroke: colour("muted"), font: "11px system-ui", ticks: { show: false } };
    const clock = (/** @type {number} */ time) => new Date(time * 1000).toLocaleTimeString("en-GB");
    /** @type {uPlot.Options} */
    const options = {
      width: element.clientWidth,
      height: HEIGHT,
      padding: [10, 24, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      scales: {
        x: { range: ({ data: [times] }) => span(/** @type {number[]} */ (times)) },
        y: { range: (_, __, highest) => [0, highest * 1.1 || 1] },
      },
      axes: [
        { ...axis, size: 28, space: 90, grid: { show: false }, values: (_, ticks) => ticks.map(clock) },
        { ...axis, size: 58, grid: { stroke: colour("line"), width: 1 }, values: (_, ticks) => ticks.map(format) },
      ],
      series: [{}, ...lines.map((line) => ({ stroke: colour(line.colour), width: 1.5, points: { size: 3 } }))],
    };
    const made = (plot.current = new uPlot(options, [[]], element));
    const sizes = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    sizes.observe(element);
    return () => (sizes.disconnect(), made.destroy());
  }, [dark]);
  useLayoutEffect(() => plot.current?.setData([times, ...lines.map((line) => line.values)]), [dark, times.at(-1)]);

  const latest = (/** @type {typeof lines[0]} */ { title, colour, values }) => {
    const value = values.at(-1) ?? null;
    return html`<div style=${{ "--key": `var(--${colour})` }}>
      <dt>${title}</dt>
      <dd>${value === null ? "–" : format(value)}</dd>
    </div>`;
  };
  return html`<section class="card chart" aria-label=${title}>
    <h3>${title}</h3>
    <dl class="figures">${lines.map(latest)}</dl>
    <div class="plot" ref=${box} aria-hidden="true" />
  </section>`;
}
