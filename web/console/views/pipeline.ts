import { type Export, get, getTopics, type Group, isActivity, type Partition, type Status, type Topic } from "../api";
import { type Child, fill, h, icon, refill } from "../dom";
import { ago, bytes, count, duration, exact, NONE, sum } from "../format";
import { badge, card, heading, loading, notice, type Page, repeat } from "../parts";

const events = (partitions: Partition[]): number => sum(partitions, (p) => p.end - p.start);
const size = (partitions: Partition[]): number => sum(partitions, (p) => p.bytes);

function ratio(partitions: Partition[]): string {
  const raw = sum(partitions, (p) => p.raw_bytes);
  return raw && size(partitions) ? `${(raw / size(partitions)).toFixed(1)}×` : NONE;
}

/** A card with a table. A column whose title starts with # holds numbers. */
function table(title: string, columns: string[], rows: Child[][], ...otherwise: Child[]): HTMLElement {
  if (!rows.length) return card(title, false, h("p.nothing", {}, ...otherwise));
  const cell = (tag: "th" | "td", i: number, content: Child): HTMLElement => h(tag, { class: columns[i]!.startsWith("#") && "number" }, content);
  const head = h("tr", {}, ...columns.map((column, i) => cell("th", i, column.replace("#", ""))));
  const body = rows.map((row) => h("tr", {}, ...row.map((content, i) => cell("td", i, content))));
  const grid = h("table.grid", {}, h("thead", {}, head), h("tbody", {}, ...body));
  return card(title, false, h("div.scroll", { tabindex: "0", "data-key": title }, grid));
}

const tile = (label: string, value: string, note: string): HTMLElement =>
  h("div.tile", {}, h("span.label", {}, label), h("span.value", {}, value), h("span.change", {}, note));

function summary(status: Status, topics: Topic[]): HTMLElement {
  const all = topics.flatMap((topic) => topic.partitions);
  const activity = topics.filter(isActivity);
  const { disk, tier } = status;
  return h(
    "section.card.board",
    { "aria-label": "Storage" },
    h(
      "div.tiles",
      {},
      tile("Events kept", count(events(activity.flatMap((topic) => topic.partitions))), `in ${activity.length} activity topic${activity.length === 1 ? "" : "s"}`),
      tile("Size", bytes(size(all)), "of sealed batches"),
      tile("Compression", ratio(all), size(all) ? `from ${bytes(sum(all, (p) => p.raw_bytes))}` : "once a batch is sealed"),
      tile("Disk left", disk ? bytes(disk.free_bytes) : NONE, disk ? `segments take ${bytes(disk.stored_bytes)}` : "the log is on Kafka"),
      tile("Tier", tier ? bytes(tier.bytes) : "Off", tier ? `${bytes(tier.pending_bytes)} to upload` : "not set up"),
    ),
  );
}

const figures = (some: Partition[]): string[] => [exact(events(some)), size(some) ? bytes(size(some)) : NONE, ratio(some)];

function topicRows(topic: Topic, opened: Set<string>, changed: () => void): Child[][] {
  const { name, partitions, effective } = topic;
  const click = (): void => {
    if (!opened.delete(name)) opened.add(name);
    changed();
  };
  const toggle = h("button.fold", { type: "button", "aria-expanded": String(opened.has(name)), "data-key": `topic ${name}`, click }, icon("chevron"), name);
  const each = (p: Partition): Child[] => [
    h("span.part", {}, `Partition ${p.partition}`, p.end > p.start && `, offsets ${exact(p.start)} to ${exact(p.end - 1)}`),
    "",
    ...figures([p]),
    "",
    "",
  ];
  return [
    [toggle, String(partitions.length), ...figures(partitions), effective.compression ?? NONE, effective.retention ?? "forever"],
    ...(opened.has(name) ? partitions.map(each) : []),
  ];
}

function health(problem: string | undefined, lag: number): HTMLElement {
  if (problem) return h("div.problem", {}, badge("bad", "Failing"), h("p", {}, problem));
  return lag ? badge("plain", "Behind") : badge("good", "Up to date");
}

const groupRow = (group: Group): Child[] => [
  h("b", {}, group.name),
  [...(group.all_activity ? ["all activity"] : []), ...(group.topics ?? [])].join(", "),
  exact(group.lag_events),
  group.lag_events ? duration(group.lag_seconds * 1000) : NONE,
  health(group.partitions?.find((p) => p.problem)?.problem, group.lag_events),
];

const exportRow = (sink: Export): Child[] => [
  h("b", {}, sink.name),
  sink.destination,
  exact(sink.lag),
  sink.last_success_at ? ago(sink.last_success_at) : "never",
  health(sink.last_error, sink.lag),
];

export function pipeline(page: Page): void {
  const state = h("span.state");
  const body = h("div.stack", {}, loading());
  const opened = new Set<string>();
  let draw: () => void;
  fill(page.root, heading("Pipeline", state), body);

  void repeat(page, 3000, async () => {
    // A part that fails must not hide the status, which says why.
    const failures: unknown[] = [];
    const part = <Item>(reply: Promise<Item[] | null>): Promise<Item[] | undefined> =>
      reply.then(
        (items) => items ?? [],
        (error: unknown) => void failures.push(error),
      );
    const [status, topics, groups, sinks] = await Promise.all([
      get<Status>("v1/status", page.signal),
      part(getTopics(page.signal)),
      part(get<{ groups: Group[] }>("v1/groups?brief=true", page.signal).then((reply) => reply.groups)),
      part(get<{ exports: Export[] }>("v1/exports", page.signal).then((reply) => reply.exports)),
    ]);
    refill(state, h(status.problem ? "i.dot" : "i.dot.on"), status.problem ? "Not taking events" : "Taking events");
    draw = () =>
      refill(
        body,
        status.problem && notice("bad", `The log takes no events: ${status.problem}.`),
        status.tier?.problem && notice("bad", `The tier is failing: ${status.tier.problem}.`),
        topics && summary(status, topics),
        topics &&
          table(
            "Topics",
            ["Topic", "#Partitions", "#Events", "#Size", "#Ratio", "Codec", "Retention"],
            topics
              .toSorted((a, b) => Number(isActivity(b)) - Number(isActivity(a)))
              .flatMap((topic) => topicRows(topic, opened, () => draw())),
            "The first event of each type makes its topic.",
          ),
        groups &&
          table("Consumer groups", ["Group", "Topics", "#Lag", "#Oldest", "State"], groups.map(groupRow), "No groups yet. A loader's first poll makes one."),
        sinks &&
          table(
            "Exports",
            ["Export", "Destination", "#Lag", "#Last success", "State"],
            sinks.map(exportRow),
            "This server runs no exports. Add them under ",
            h("code", {}, "exports"),
            " in the settings file.",
          ),
        h("p.footnote", {}, `Footfall ${status.version}`),
      );
    draw();
    if (failures.length) throw failures[0];
  });
}
