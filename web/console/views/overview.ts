import { get, getTopics, isActivity, type Stats, type Status, type Totals } from "../api";
import { createChart } from "../chart";
import { fill, h, refill } from "../dom";
import { ago, clock, compact, count, day, duration, exact, NONE } from "../format";
import { choices, empty, heading, loading, notice, type Page, repeat } from "../parts";
import { topLists } from "./toplists";

const PERIODS = { "30m": "30 min", day: "24 hours", week: "7 days", month: "30 days" };
// A reader that is never quite at the end of a busy log is not behind.
const BEHIND_MS = 10_000;

interface Metric {
  field: keyof Totals;
  label: string;
  hint: string;
  isDuration?: boolean;
  /** It is known only once visits have ended. */
  late?: boolean;
}

const ACTIVE: Metric = { field: "active_visits", label: "Active visits", hint: "Visits with an event in this period, ended or not" };
const METRICS: Metric[] = [
  { field: "visitors", label: "Visitors", hint: "Distinct visitors, estimated to within 2%" },
  { field: "visits", label: "Visits", hint: "Visits that began in this period and have ended", late: true },
  { field: "pageviews", label: "Page views", hint: "Events of the type pageview" },
  { field: "visit_duration_ms", label: "Visit duration", hint: "The mean time from a visit's first event to its last", isDuration: true, late: true },
  { field: "time_on_page_ms", label: "Time on page", hint: "Visible, active time for each page view", isDuration: true },
];

/** Compares counts by the hour, since this period's last step is not over. */
function change(stats: Stats, metric: Metric, timeoutMs: number): HTMLElement {
  const [value, before] = [stats.totals[metric.field], stats.previous?.[metric.field]];
  const [from, to] = [Date.parse(stats.from), Date.parse(stats.to)];
  const now = Date.parse(stats.progress.through ?? stats.to) - (metric.late ? timeoutMs : 0);
  if (metric.late && !stats.totals.visits && stats.totals.events) return h("span.change", {}, "Once visits end");
  if (!value || !before || now <= from) return h("span.change");
  const elapsed = metric.isDuration ? 1 : Math.min(1, (now - from) / (to - from));
  const percent = Math.round((value / elapsed / before - 1) * 100);
  const [tone, arrow] = percent > 0 ? ["up", "↑ "] : percent < 0 ? ["down", "↓ "] : ["flat", ""];
  return h("span.change", {}, h(`b.${tone}`, {}, `${arrow}${count(Math.abs(percent))}%`), h("span", {}, " on the period before"));
}

function notices({ progress, partial }: Stats): HTMLElement[] {
  const { problem, through, caught_up: caughtUp } = progress;
  const known = through !== undefined;
  const behind = !caughtUp && (!known || Date.now() - Date.parse(through) > BEHIND_MS);
  return [
    problem && notice("bad", `These figures may be out of date: ${problem}.`),
    !problem && behind && notice("info", "Still counting the log", known && `, now at the events of ${ago(through)}`, ". These figures will grow."),
    partial && notice("info", "This period reaches back before the oldest figures kept."),
  ].filter((each) => each instanceof HTMLElement);
}

export function overview(page: Page, variant = "day"): void {
  const period = Object.hasOwn(PERIODS, variant) ? variant : "day";
  const metrics = METRICS.map((metric) => (period === "30m" && metric.field === "visits" ? ACTIVE : metric));
  const range = h("span.muted.range");
  const notes = h("div");
  const body = h("div", {}, loading());
  const tiles = h("div.tiles", { role: "group", "aria-label": "The figure to chart" });
  const lists = h("div.lists");
  const chart = createChart(page.signal);
  const blank = h("p.blank");
  const footnote = h("p.footnote", {}, "≈ marks an estimate, good to within 2%. Bots are left out. Days are UTC days; other times are yours.");
  const board = h("div", {}, h("section.card.board", {}, tiles, h("div.plot", {}, chart.element, blank)), lists, footnote);
  const links = Object.entries(PERIODS).map(([name, text]): [string, string] => [`#/overview/${name}`, text]);
  fill(page.root, heading("Overview", range, choices("Period", links, `#/overview/${period}`)), notes, body);

  const opened = new Set<string>();
  let chosen = metrics[0]!;
  let status: Status | undefined;
  let stats: Stats;
  let hasEvents = false;

  function tile(metric: Metric, timeoutMs: number): HTMLElement {
    const value = stats.totals[metric.field] ?? null;
    const click = (): void => {
      chosen = metric;
      draw();
    };
    return h(
      "button.tile",
      { type: "button", "aria-pressed": String(metric === chosen), "data-key": metric.field, title: metric.hint, click },
      h("span.label", {}, metric.label),
      h("span.value", {}, stats.estimates.includes(metric.field) && !!value && h("small", {}, "≈"), value === null ? NONE : (metric.isDuration ? duration : count)(value)),
      change(stats, metric, timeoutMs),
    );
  }

  function draw(): void {
    const timeoutMs = status!.session_timeout_seconds * 1000;
    const daily = stats.step_seconds === 86_400;
    const times = stats.series.map((point) => Date.parse(point.time));
    const values = stats.series.map((point) => point[chosen.field] ?? null);
    const settled = Date.parse(stats.progress.through ?? stats.to) - (chosen.late ? timeoutMs : 0);
    const { isDuration = false } = chosen;
    const approximate = stats.estimates.includes(chosen.field) ? "≈ " : "";

    if (!board.isConnected) fill(body, board);
    range.textContent = daily ? `${day(stats.from)} – ${day(times.at(-1)!)}` : `Since ${clock(stats.from)}${new Date(stats.from).getDate() === new Date().getDate() ? "" : " yesterday"}`;
    refill(tiles, ...metrics.map((metric) => tile(metric, timeoutMs)));
    refill(lists, ...topLists(stats, opened, draw));
    blank.hidden = values.some(Boolean);
    blank.textContent =
      chosen.late && stats.totals.events ? `A visit counts once it has been idle for ${duration(timeoutMs)}.` : "Nothing in this period";
    chart.show({
      label: chosen.label,
      times,
      values,
      daily,
      isDuration,
      openFrom: times.filter((time) => time + stats.step_seconds * 1000 <= settled).length,
      tick: isDuration ? duration : compact,
      format: isDuration ? duration : (value) => approximate + exact(value),
    });
  }

  void repeat(page, period === "30m" ? 2000 : 5000, async () => {
    if (!status?.analytics) status = await get<Status>("v1/status", page.signal);
    if (!status.analytics) {
      const flag = h("code", {}, "--analytics=false");
      return refill(body, h("div.card", {}, empty("chart", "Analytics are off", "Start the server without ", flag, " and it counts what the log holds.")));
    }
    stats = await get<Stats>(`v1/stats?period=${period}&limit=25`, page.signal);
    hasEvents ||= stats.totals.events > 0 || (await getTopics(page.signal)).some(isActivity);
    refill(notes, ...(hasEvents ? notices(stats) : []));
    if (hasEvents) return draw();
    const start = h("a.button.primary", { href: "#/setup" }, "Set up tracking");
    refill(body, h("div.card", {}, empty("chart", "No events yet", "Add one line to your pages, and visitors appear here within seconds.", start)));
  });
}
