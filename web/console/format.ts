// Numbers, times and names as people read them.

export const NONE = "–";

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const regions = new Intl.DisplayNames("en", { type: "region" });

export const exact = (n: number): string => whole.format(n);
export const compact = (n: number): string => short.format(n).replace("K", "k");
export const count = (n: number): string => (n < 10_000 ? exact(n) : compact(n));
export const sum = <Item>(items: Item[], of: (item: Item) => number): number => items.reduce((total, item) => total + of(item), 0);

export function duration(ms: number): string {
  const s = Math.round(ms / 1000);
  const two = (big: number, bigUnit: string, small: number, smallUnit: string): string =>
    `${Math.floor(s / big)}${bigUnit}` + (s % big < small ? "" : ` ${Math.floor((s % big) / small)}${smallUnit}`);
  if (s < 60) return `${s}s`;
  if (s < 3600) return two(60, "m", 1, "s");
  return s < 86_400 ? two(3600, "h", 60, "m") : two(86_400, "d", 3600, "h");
}

export function bytes(n: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 5);
  const scaled = n / 1024 ** power;
  return `${scaled.toFixed(power && scaled < 100 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

export const clock = (time: string | number, timeStyle: "short" | "medium" = "short"): string =>
  new Date(time).toLocaleTimeString("en-GB", { timeStyle });
/** The time of day, or the date for any day but today. */
export const when = (time: string): string =>
  new Date(time).toDateString() === new Date().toDateString()
    ? clock(time, "medium")
    : new Date(time).toLocaleDateString("en-GB", { day: "numeric", month: "short" });
/** Days are UTC days. */
export const day = (time: string | number, weekday?: "short"): string =>
  new Date(time).toLocaleDateString("en-GB", { weekday, day: "numeric", month: "short", timeZone: "UTC" });
export const ago = (time: string): string => `${duration(Math.max(0, Date.now() - Date.parse(time)))} ago`;

export const country = (code: string): string => (/^[A-Z]{2}$/.test(code) && regions.of(code)) || code;
export const words = (name: string): string =>
  name.replaceAll("_", " ").replace(/^(ai|tv)\b|^./, (start) => start.toUpperCase());

export function readable(path: string): string {
  try {
    return decodeURI(path);
  } catch {
    return path;
  }
}

/** Indents JSON as text. Parsing it would round a 64-bit integer. */
export function indent(json: string): string {
  let depth = 0;
  const newline = (change: number): string => "\n" + "  ".repeat((depth += change));
  return json.replace(/"(?:[^"\\]|\\.)*"|\{\}|\[\]|[{}[\],:]/g, (token) => {
    if (token.length > 1) return token;
    if (token === ":") return ": ";
    return "}]".includes(token) ? newline(-1) + token : token + newline(token === "," ? 0 : 1);
  });
}
