// The entry point of footfall.js: reads the tag's options and sets window.footfall.
import type { Call, Tracker } from "./footfall";
import { safely } from "./safely";
import { start } from "./tracker";

declare global {
  interface Window {
    footfall?: Call[] | (Tracker & { push(...calls: Call[]): void });
  }
}

safely(() => {
  const early = window.footfall ?? [];
  if ("track" in early) return; // The tag is on the page twice.

  const { src, dataset } = document.currentScript as HTMLScriptElement;
  const flag = (name: string): boolean => name in dataset && dataset[name]?.toLowerCase() !== "false";
  const tracker = start(src, {
    ...dataset,
    requireConsent: flag("requireConsent"),
    cookieless: flag("cookieless"),
    hashRoutes: flag("hashRoutes"),
    manual: flag("manual"),
  });
  const run = safely(([name, ...args]: Call) => Reflect.apply(tracker[name], tracker, args));
  const push = (...calls: Call[]): void => calls.forEach(run);

  window.footfall = { ...tracker, push };
  // An element with the id "footfall" is window.footfall too.
  if (Array.isArray(early)) early.forEach(run);
})();
