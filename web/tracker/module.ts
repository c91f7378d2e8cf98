// The entry point of footfall.mjs. Importing it does nothing, so a server-side render may.
import type * as declared from "./footfall";
import { start } from "./tracker";

export const init: typeof declared.init = (options = {}) => start(import.meta.url, options);
