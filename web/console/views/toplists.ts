import type { Stats, TopList } from "../api";
import { h } from "../dom";
import { compact, country, exact, readable, words } from "../format";
import { badge, card } from "../parts";

const SHORT = 7;
const ARRIVALS = "Page views that came from outside your site";

interface Kind {
  list: keyof Stats["top"];
  title: string;
  column: string;
  unit: string;
  hint?: string;
  unnamed: string;
  name?(name: string, list: TopList): string;
}

/** Leaves out the host while all pages share it. */
function pageName(name: string, { rows }: TopList): string {
  const hosts = new Set(rows.filter((row) => row.name).map((row) => row.name.split("/")[0]));
  return readable(hosts.size > 1 ? name : name.replace(/^[^/]*(?=\/)/, ""));
}

const KINDS: Kind[] = [
  { list: "pages", title: "Top pages", column: "Page", unit: "Views", unnamed: "No URL", name: pageName },
  { list: "sources", title: "Sources", column: "Source", unit: "Arrivals", hint: ARRIVALS, unnamed: "Direct or none" },
  { list: "channels", title: "Channels", column: "Channel", unit: "Arrivals", hint: ARRIVALS, unnamed: "Unknown", name: words },
  { list: "countries", title: "Countries", column: "Country", unit: "Views", unnamed: "Unknown", name: country },
  { list: "devices", title: "Devices", column: "Device", unit: "Views", unnamed: "Unknown", name: words },
  { list: "types", title: "Event types", column: "Type", unit: "Events", unnamed: "Unknown" },
];

function table(kind: Kind, list: TopList, rows: TopList["rows"]): HTMLElement {
  const body = rows.map(({ name, count: n, missed }) => {
    const label = name ? (kind.name?.(name, list) ?? name) : kind.unnamed;
    const cell = h("td.bar", { title: label }, h("bdi", {}, label));
    cell.style.setProperty("--share", `${(100 * n) / rows[0]!.count}%`);
    const range = missed ? `From ${exact(n)} to ${exact(n + missed)}` : exact(n);
    return h("tr", {}, cell, h("td.number", { title: range }, (missed ? "≥ " : "") + (n < 1e6 ? exact(n) : compact(n))));
  });
  const head = h("tr", {}, h("th", {}, kind.column), h("th.number", { title: kind.hint }, kind.unit));
  return h("table.ranks", {}, h("thead", {}, head), h("tbody", {}, ...body));
}

/** Makes the six cards. Those in `opened` show all their rows. */
export function topLists(stats: Stats, opened: Set<string>, changed: () => void): HTMLElement[] {
  return KINDS.map((kind) => {
    const list = stats.top[kind.list];
    const open = opened.has(kind.list);
    const rows = open ? list.rows : list.rows.slice(0, SHORT);
    const click = (): void => {
      if (!opened.delete(kind.list)) opened.add(kind.list);
      changed();
    };
    return card(
      kind.title,
      list.estimated && badge("plain", "Estimate", "There are too many names to count each. A count with ≥ may be short."),
      rows.length ? table(kind, list, rows) : h("p.nothing", {}, "Nothing in this period"),
      list.rows.length > SHORT &&
        h("button.more", { type: "button", "aria-expanded": String(open), "data-key": kind.list, click }, open ? "Show fewer" : "Show more"),
    );
  });
}
