// The frame around the views: signing in, navigation and the theme.
import { explain, Problem, signedIn, signIn, signOut } from "./api";
import { fill, h, icon, refill } from "./dom";
import { notice, type Page } from "./parts";
import { live } from "./views/live";
import { overview } from "./views/overview";
import { pipeline } from "./views/pipeline";
import { setup } from "./views/setup";
import { signInForm } from "./views/signin";

const VIEWS: { path: string; title: string; show(page: Page, variant?: string): void }[] = [
  { path: "overview", title: "Overview", show: overview },
  { path: "live", title: "Live", show: live },
  { path: "pipeline", title: "Pipeline", show: pipeline },
  { path: "setup", title: "Set-up", show: setup },
];
const THEME = "footfall-theme";

// Made once: a new element would ask the server again, and show as broken while that is away.
const logo = h("img", { src: "console.svg", alt: "" });

let leaving = new AbortController();

function switchTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem(THEME) ?? system) === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, next);
  applyTheme();
}

function applyTheme(): void {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
  dispatchEvent(new Event("themechange"));
}

function leave(why?: string): void {
  signOut();
  leaving.abort();
  document.title = "Sign in · Footfall";
  fill(document.body, signInForm(why, () => void route()));
  document.querySelector("input")?.focus();
}

const tool = (label: string, picture: "theme" | "leave", click: () => void): HTMLElement =>
  h("button.tool", { type: "button", "aria-label": label, title: label, click }, icon(picture));

function topBar(current: string): HTMLElement {
  const links = VIEWS.map(({ path, title }) => h("a", { href: `#/${path}`, "aria-current": path === current && "page" }, title));
  return h(
    "header.top",
    {},
    h("a.brand", { href: "#/overview" }, logo, "Footfall"),
    h("nav", { "aria-label": "Views" }, ...links),
    tool("Switch between light and dark", "theme", switchTheme),
    tool("Sign out", "leave", () => leave()),
  );
}

async function route(): Promise<void> {
  // A link may carry a token in its fragment, which a browser sends nowhere.
  if (location.hash.startsWith("#token=")) {
    const token = location.hash.slice("#token=".length);
    history.replaceState(null, "", "#/overview");
    try {
      await signIn(token);
    } catch (error) {
      if (!signedIn()) return leave(explain(error));
    }
  }
  if (!signedIn()) return leave();

  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [, path, variant] = location.hash.split("/");
  const view = VIEWS.find((each) => each.path === path) ?? VIEWS[0]!;
  const alert = h("div", { role: "alert" });
  const root = h("div.view");
  const used = document.activeElement === document.body ? undefined : (document.activeElement as HTMLElement);
  document.title = `${view.title} · Footfall`;
  fill(document.body, topBar(view.path), h("main", {}, alert, root));
  const trouble = (error?: unknown): void => {
    if (signal.aborted) return;
    if (error instanceof Problem && error.status === 401) leave(explain(error));
    else refill(alert, error !== undefined && notice("bad", `${explain(error)} Trying again…`));
  };
  view.show({ root, signal, trouble }, variant);
  if (used) {
    const same = root.querySelector<HTMLElement>(`[data-key="${CSS.escape(used.dataset.key ?? "")}"]`);
    (same ?? root.querySelector("h1"))?.focus({ preventScroll: true });
  }
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", applyTheme);
addEventListener("hashchange", () => void route());
applyTheme();
void route();
