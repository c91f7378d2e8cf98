// Tells a change of address that is a new page from one that is not.
import { on, safely } from "./safely";

/** The address as it is reported. A fragment is left out unless it is a route. */
export function address(hashRoutes?: boolean): string {
  return hashRoutes ? location.href : location.href.replace(/#.*/, "");
}

function withoutQuery(url: string): string {
  return url.replace(/\?[^#]*/g, "");
}

/** The address less the campaign tags and click ids in its query. */
export function withoutTags(url: string): string {
  const parsed = new URL(url);
  parsed.search = parsed.search
    .slice(1)
    .split("&")
    .filter((pair) => !/^(amp;)?(utm_\w+|\w+(clid|clkid|braid))=/i.test(pair))
    .join("&");
  return parsed.href;
}

/** Calls `moved` for each new page; `replaced` says that it took the last one's place in the history. */
export function watchRoutes(hashRoutes: boolean | undefined, moved: (url: string, replaced: boolean) => void): void {
  let last = address(hashRoutes);

  // Several sources may tell of one change; only the first finds a difference.
  const check = safely((replaced: boolean) => {
    const before = last;
    last = address(hashRoutes);
    if (replaced ? withoutQuery(before) !== withoutQuery(last) : before !== last) moved(last, replaced);
  });

  for (const name of ["pushState", "replaceState"] as const) {
    const original = history[name];
    history[name] = function (this: History, ...args) {
      original.apply(this, args);
      check(name === "replaceState");
    };
  }
  on("popstate hashchange", () => check(false));
  // Routers built on the Navigation API use none of the above.
  window.navigation?.addEventListener?.("currententrychange", (event) => check(event.navigationType === "replace"));
}
