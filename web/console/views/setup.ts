import { get, getTopics, isActivity, type Status } from "../api";
import { type Child, fill, h, icon, refill } from "../dom";
import { exact, sum } from "../format";
import { copyButton, heading, type Page, repeat } from "../parts";

const step = (title: string, ...body: Child[]): HTMLElement => h("li", {}, h("h2", {}, title), ...body);
const code = (label: string, text: HTMLElement): HTMLElement => h("div.code", {}, text, copyButton(label, text));

/** Returns the address in a form that is safe between quotes in HTML and in a shell. */
function clean(typed: string): string | undefined {
  const text = typed.trim();
  const address = /^https?:\/\//i.test(text) ? text : `https://${text}`;
  if (!URL.canParse(address)) return undefined;
  const { origin, pathname } = new URL(address);
  return (origin + pathname).replace(/\/+$/, "").replaceAll("'", "%27").replaceAll('"', "%22");
}

export function setup(page: Page): void {
  const address = h("input", { type: "url", "aria-label": "Public address", spellcheck: "false", input: write });
  const snippet = h("pre");
  const curl = h("pre");
  const sign = h("div.sign", { role: "status" });
  const tally = h("p.muted");
  const track = h("pre", {}, 'footfall.track("Product Viewed", { sku: "A-17", price: 59.9 });');

  function write(): void {
    const base = clean(address.value);
    address.setAttribute("aria-invalid", String(!base));
    const origin = base ?? "https://stats.example.com";
    snippet.textContent = `<script defer src="${origin}/footfall.js"></script>`;
    curl.textContent = `curl '${origin}/v1/events' \\\n  -d '{"type":"pageview","url":"https://shop.example/"}'`;
  }

  fill(
    page.root,
    heading("Set-up"),
    h(
      "ol.card.steps",
      {},
      step("Say where visitors reach Footfall", h("p.muted", {}, "This is the public listener, or the path on your site that a proxy passes to it."), address),
      step(
        "Add the tracker to your pages",
        h("p.muted", {}, "It sends page views and time on page, and sets no cookies."),
        code("Copy the snippet", snippet),
        h("p.muted", {}, "Or send an event by hand:"),
        code("Copy the command", curl),
      ),
      step("See the first event arrive", sign, tally),
      step("Track what matters to you", h("p.muted", {}, "Each type of event gets a topic of its own."), code("Copy the call", track)),
    ),
  );

  void repeat(page, 1000, async () => {
    if (!snippet.textContent) {
      const { public_url: publicURL } = await get<Status>("v1/status", page.signal);
      address.value ||= publicURL;
      write();
    }
    const topics = await getTopics(page.signal);
    const ends = (some: typeof topics): number => sum(some.flatMap((topic) => topic.partitions), (p) => p.end);
    const [accepted, rejected] = [ends(topics.filter(isActivity)), ends(topics.filter((topic) => topic.name === "_rejected"))];
    sign.classList.toggle("done", accepted > 0);
    if (accepted) refill(sign, icon("check"), "Events are arriving", h("a", { href: "#/live" }, "Watch them live"));
    else refill(sign, h("i.dot.on"), "Waiting for the first event…");
    refill(
      tally,
      accepted > 0 && `${exact(accepted)} accepted so far. `,
      rejected > 0 && h("a", { href: "#/live/rejected" }, `${exact(rejected)} rejected: see why.`),
    );
  });
}
