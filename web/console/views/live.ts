import { getTopics, isActivity, lines } from "../api";
import { fill, h, icon, refill } from "../dom";
import { country, indent, readable, when, words } from "../format";
import { badge, choices, copyButton, empty, heading, type Page, repeat } from "../parts";

const KEPT = 100;

type Field = "type" | "url" | "path" | "title" | "country" | "device" | "source" | "code" | "message" | "text";
type Stored = Partial<Record<Field, string>> & { topic: string; partition: number; offset: number; received_at: string };

interface Entry {
  key: string;
  line: string;
  event: Stored;
  row?: HTMLElement;
}

function toEntry(line: string): Entry {
  const event = JSON.parse(line) as Stored;
  return { key: `${event.topic}/${event.partition}/${event.offset}`, line, event };
}

const newestFirst = ({ event: a }: Entry, { event: b }: Entry): number =>
  b.received_at.localeCompare(a.received_at) || a.topic.localeCompare(b.topic) || b.offset - a.offset || a.partition - b.partition;

/** No URL of an event ever becomes a link. */
function row({ line, event }: Entry): HTMLElement {
  const rejected = event.topic === "_rejected";
  const where = [event.source, event.country && country(event.country), event.device && words(event.device)];
  const summary = h(
    "summary",
    {},
    icon("chevron"),
    h("time", { datetime: event.received_at, title: event.received_at }, when(event.received_at)),
    h("span.kind", {}, rejected ? badge("bad", event.code ?? "") : badge(event.topic === "pageview" ? "good" : "plain", event.type ?? event.topic)),
    h("span.what", {}, h("bdi", {}, event.message ?? readable(event.path ?? event.url ?? event.title ?? ""))),
    h("span.where", {}, h("bdi", {}, event.text?.slice(0, 200) ?? where.filter(Boolean).join(" · "))),
  );
  const details = h("details", {}, summary);
  const showRecord = (): void => {
    const record = h("pre", {}, indent(line));
    details.append(h("div.code", {}, record, copyButton("Copy the record", record)));
  };
  details.addEventListener("toggle", showRecord, { once: true });
  return details;
}

export function live(page: Page, variant?: string): void {
  const rejected = variant === "rejected";
  const list = h("div.events", { "aria-label": "Events", role: "group" });
  const state = h("span.state", { role: "status" });
  const blank = h("div");
  const search = h("input", { type: "search", maxlength: "50", "aria-label": "Filter", placeholder: "Filter by page, visitor id, or any text" });
  const topic = h("select", { "aria-label": "Topic", change: () => watch() }, h("option", { value: "" }, "All topics"));
  const pause = h("button.button", { type: "button" }, "Pause");
  const tabs: [string, string][] = [["#/live", "Accepted"], ["#/live/rejected", "Rejected"]];
  fill(
    page.root,
    heading("Live", state, choices("Kind of event", tabs, tabs[Number(rejected)]![0])),
    h("section.card.flush", {}, h("div.filters", {}, search, !rejected && topic, pause), list, blank),
    h("p.footnote", {}, `The newest ${KEPT} are shown. A busy log is sampled; a filter is applied to every new event.`),
  );

  let entries: Entry[] = [];
  let paused = false;
  let connected = false;
  let watching = new AbortController();
  let typing = 0;

  function draw(): void {
    // The list stands still while someone reads a record.
    const held = paused || list.querySelector("[open]") !== null;
    refill(state, h(connected && !held ? "i.dot.on" : "i.dot"), held ? "Paused" : connected ? "Listening" : "Connecting");
    if (held && list.children.length) return;
    const rows = entries.map((entry) => (entry.row ??= row(entry)));
    // Rows that stay are not moved, which would take the focus from them.
    for (const old of Array.from(list.children)) if (!rows.includes(old as HTMLElement)) old.remove();
    rows.forEach((each, i) => list.children[i] === each || list.insertBefore(each, list.children[i] ?? null));
    refill(blank, !rows.length && connected && nothing());
  }

  function nothing(): HTMLElement {
    if (search.value.trim() || topic.value) {
      return empty("pulse", "No match yet", "New events whose record matches appear here. A record has a country as its code, such as DE.");
    }
    if (rejected) return empty("check", "Nothing was rejected", "An event that cannot be stored appears here with the reason.");
    return empty("pulse", "Waiting for events", "They appear here as they arrive. ", h("a", { href: "#/setup" }, "Set up tracking"));
  }

  function watch(): void {
    watching.abort();
    watching = new AbortController();
    const signal = AbortSignal.any([page.signal, watching.signal]);
    const query = new URLSearchParams({ topics: rejected ? "_rejected" : topic.value, search: search.value, wait: "1m" });
    const trouble = (error?: unknown): void => {
      if (signal.aborted) return;
      connected = error === undefined;
      page.trouble(error);
      draw();
    };
    entries = [];
    list.replaceChildren();
    void repeat({ ...page, signal, trouble }, 1000, async () => {
      if (!rejected) {
        const listed = new Set([...topic.options].map((option) => option.value));
        const topics = (await getTopics(signal)).filter((each) => isActivity(each) && !listed.has(each.name));
        topic.append(...topics.map(({ name }) => h("option", {}, name)));
      }
      for await (const some of lines(`v1/live?${query}`, signal)) {
        if (signal.aborted) return;
        // Each stream starts with recent events again. The entry that has a row wins.
        const byKey = new Map([...some.map(toEntry), ...entries].map((entry) => [entry.key, entry]));
        entries = Array.from(byKey.values()).toSorted(newestFirst).slice(0, KEPT);
        trouble();
      }
    });
  }

  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(watch, 250);
  });
  pause.addEventListener("click", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume" : "Pause";
    draw();
  });
  list.addEventListener("toggle", draw, { capture: true });
  watch();
  draw();
}
