// One line over time, read by pointer or by arrow keys.
import uPlot from "uplot";
import { fill, h } from "./dom";
import { clock, day, NONE } from "./format";

export interface Line {
  label: string;
  times: number[]; // in milliseconds
  values: (number | null)[];
  daily: boolean;
  isDuration: boolean;
  /** The points from this one on may still grow, and are dashed. */
  openFrom: number;
  tick(value: number): string;
  format(value: number): string;
}

const DURATION_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 21_600, 86_400, 864_000, 8_640_000].map((s) => s * 1000);
const COUNT_STEPS = Array.from({ length: 13 }, (_, power) => [1, 2, 5].map((n) => n * 10 ** power)).flat();

function wash(alpha: number) {
  return ({ ctx, bbox }: uPlot): CanvasGradient => {
    const gradient = ctx.createLinearGradient(0, bbox.top, 0, bbox.top + bbox.height);
    gradient.addColorStop(0, `rgb(20 184 166 / ${alpha})`);
    gradient.addColorStop(1, "rgb(20 184 166 / 0.01)");
    return gradient;
  };
}

export function createChart(signal: AbortSignal): { element: HTMLElement; show(line: Line): void } {
  const tip = h("div.tip", { hidden: true, "aria-live": "polite" });
  const element = h("div.chart", { tabindex: "0", role: "group", keydown: (event) => step(event as KeyboardEvent), blur: () => moveTo() });
  let line: Line | undefined;
  let plot: uPlot | undefined;

  // A canvas cannot resolve light-dark(), so each colour is read off a property of the element.
  const colour = (property: "color" | "caretColor" | "borderTopColor") => (): string => getComputedStyle(element)[property];
  const accent = colour("caretColor");
  const size = (): { width: number; height: number } => ({ width: element.clientWidth, height: element.clientHeight });

  // A point with no neighbour has no line to show it.
  const lone = (u: uPlot, series: number): number[] =>
    line!.values.flatMap((value, i, all) => (u.data[series]![i] === value && (all[i - 1] ?? all[i + 1] ?? null) === null ? [i] : []));

  function options(): uPlot.Options {
    const axis = { stroke: colour("color"), font: "12px Inter, system-ui, sans-serif", ticks: { show: false } };
    const series = { stroke: accent, width: 2, points: { show: false, filter: lone, fill: accent } };
    return {
      ...size(),
      padding: [12, 32, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false }, points: { size: 8, fill: accent } },
      scales: { x: { time: false }, y: { range: (_u, _min, max) => [0, Math.max(max * 1.08, line!.isDuration ? 4000 : 4)] } },
      series: [{}, { ...series, fill: wash(0.3) }, { ...series, fill: wash(0.12), dash: [4 * devicePixelRatio, 4 * devicePixelRatio] }],
      axes: [
        {
          ...axis,
          size: 36,
          gap: 12,
          grid: { show: false },
          splits: (u) => line!.times.filter((_, i, all) => i % Math.ceil((all.length * 90) / u.width) === 0),
          values: (_u, times) => times.map((time) => (line!.daily ? day(time) : clock(time))),
        },
        {
          ...axis,
          size: 60,
          gap: 8,
          space: 44,
          grid: { stroke: colour("borderTopColor"), width: 1 },
          incrs: () => (line!.isDuration ? DURATION_STEPS : COUNT_STEPS),
          values: (_u, values) => values.map((value) => line!.tick(value)),
        },
      ],
      hooks: { setCursor: [showTip] },
    };
  }

  function showTip(u: uPlot): void {
    const i = u.cursor.idx ?? -1;
    const time = line?.times[i];
    tip.hidden = time === undefined;
    if (!line || time === undefined) return;
    const value = line.values[i] ?? null;
    fill(
      tip,
      h("span", {}, (line.daily ? day(time, "short") : clock(time)) + (i >= line.openFrom ? ", so far" : "")),
      h("b", {}, value === null ? NONE : line.format(value)),
      line.label,
    );
    const x = u.valToPos(time, "x");
    tip.style.left = `${x > u.over.clientWidth / 2 ? x - tip.offsetWidth - 12 : x + 12}px`;
  }

  function moveTo(time?: number): void {
    plot?.setCursor({ left: time === undefined ? -10 : plot.valToPos(time, "x"), top: time === undefined ? -10 : 10 });
  }

  function step(event: KeyboardEvent): void {
    if (!plot || !line) return;
    const last = line.times.length - 1;
    const at = plot.cursor.idx ?? last + 1;
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: last }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    moveTo(line.times[Math.min(Math.max(to, 0), last)]);
  }

  function show(next: Line): void {
    line = next;
    const { times, values, openFrom, label } = line;
    const data: uPlot.AlignedData = [times, values.map((v, i) => (i < openFrom ? v : null)), values.map((v, i) => (i >= openFrom - 1 ? v : null))];
    element.setAttribute("aria-label", `Chart: ${label}. The arrow keys read its points.`);
    if (plot) return plot.setData(data);
    plot = new uPlot(options(), data, element);
    plot.over.append(tip);
  }

  const repaint = (): void => plot?.redraw(false, true);
  const resizes = new ResizeObserver(() => element.clientWidth && plot?.setSize(size()));
  resizes.observe(element);
  addEventListener("themechange", repaint, { signal });
  document.fonts.addEventListener("loadingdone", repaint, { signal });
  signal.addEventListener("abort", () => {
    resizes.disconnect();
    plot?.destroy();
  });
  return { element, show };
}
