// The entry point of footfall.mjs. Importing it does nothing, so a server-side render may.
import type * as declared from "./footfall";
import { safely } from "./safely";
import { start } from "./tracker";

const ignore = (): void => {};

export const init: typeof declared.init = (options = {}) => {
  // What the page gets if starting fails, as with an endpoint that is no URL.
  let tracker: declared.Tracker = { track: ignore, identify: ignore, page: ignore, reset: ignore, consent: ignore };
  safely(() => (tracker = start(import.meta.url, options)))();
  return tracker;
};
