// Pieces that several views share.
import { type Child, h, icon } from "./dom";

/** What a view is given. The signal ends when the user leaves it. */
export interface Page {
  root: HTMLElement;
  signal: AbortSignal;
  /** Shows why the view is out of date, or with no argument that it no longer is. */
  trouble(error?: unknown): void;
}

export const heading = (title: string, ...rest: Child[]): HTMLElement =>
  h("div.heading", {}, h("h1", { tabindex: "-1" }, title), ...rest);

export const card = (title: string, aside: Child, ...body: Child[]): HTMLElement =>
  h("section.card", { "aria-label": title }, h("header", {}, h("h2", {}, title), aside), ...body);

export const empty = (picture: Parameters<typeof icon>[0], title: string, ...text: Child[]): HTMLElement =>
  h("div.empty", {}, icon(picture), h("h2", {}, title), h("p", {}, ...text));

export const notice = (tone: "bad" | "info", ...text: Child[]): HTMLElement =>
  h(`div.notice.${tone}`, {}, icon("alert"), h("p", {}, ...text));

export const badge = (tone: "good" | "bad" | "plain", text: string, title?: string): HTMLElement =>
  h(`span.badge.${tone}`, { title }, text);

export const loading = (): HTMLElement => h("div.card.loading", { role: "status", "aria-label": "Loading" });

/** Links to variants of a view, of which one is current. */
export const choices = (label: string, links: [href: string, text: string][], current: string): HTMLElement =>
  h(
    "nav.choices",
    { "aria-label": label },
    ...links.map(([href, text]) => h("a", { href, "aria-current": href === current && "true", "data-key": href }, text)),
  );

export function copyButton(label: string, source: HTMLElement): HTMLElement {
  const button = h("button.button", { type: "button", "aria-label": label, click: () => void copy() }, "Copy");
  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      // Without HTTPS there is no clipboard.
      getSelection()?.selectAllChildren(source);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  }
  return button;
}

/** Runs a task now, and again after each pause while the tab is in view. */
export async function repeat(page: Page, pauseMs: number, task: () => Promise<void>): Promise<void> {
  for (let first = true; !page.signal.aborted; first = false) {
    try {
      if (first || !document.hidden) {
        await task();
        page.trouble();
      }
    } catch (error) {
      page.trouble(error);
    }
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
  }
}
