// The admin API, as openapi.yaml describes it. Paths are relative, so a proxy may add a prefix.

export interface Totals {
  visitors: number;
  pageviews: number;
  events: number;
  visits: number;
  active_visits?: number;
  visit_duration_ms: number | null;
  time_on_page_ms: number | null;
}

export interface TopList {
  rows: { name: string; count: number; missed: number }[];
  estimated: boolean;
}

export interface Stats {
  from: string;
  to: string;
  step_seconds: number;
  partial: boolean;
  totals: Totals;
  previous?: Totals;
  series: (Totals & { time: string })[];
  top: Record<"pages" | "sources" | "channels" | "countries" | "devices" | "types", TopList>;
  estimates: string[];
  progress: { through?: string; caught_up: boolean; problem?: string };
}

export interface Status {
  version: string;
  public_url: string;
  analytics: boolean;
  session_timeout_seconds: number;
  problem?: string;
  disk?: { free_bytes: number; stored_bytes: number };
  tier?: { bytes: number; pending_bytes: number; problem?: string };
}

export interface Partition {
  partition: number;
  start: number;
  end: number;
  bytes: number;
  raw_bytes: number;
}

export interface Topic {
  name: string;
  partitions: Partition[];
  effective: { compression?: string; retention?: string };
}

export interface Group {
  name: string;
  all_activity: boolean;
  topics: string[] | null;
  lag_events: number;
  lag_seconds: number;
  partitions: { problem?: string }[] | null;
}

export interface Export {
  name: string;
  destination: string;
  lag: number;
  last_success_at?: string;
  last_error?: string;
}

/** An error reply. */
export class Problem extends Error {
  constructor(
    readonly status: number,
    detail: string,
  ) {
    super(detail);
  }
}

// The token lives in this tab alone and travels in a header. With no cookie,
// a request that another site causes carries no credential.
const TOKEN = "footfall-token";
export const signedIn = (): boolean => sessionStorage.getItem(TOKEN) !== null;
export const signOut = (): void => sessionStorage.removeItem(TOKEN);

/** Keeps a token once the server has accepted it. */
export async function signIn(typed: string): Promise<void> {
  const token = typed.trim().replace(/^Bearer\s+/i, "");
  if (!/^[!-~]+$/.test(token)) throw new Problem(401, "a token has no spaces or accents; paste the token alone");
  await request("v1/status", undefined, token);
  sessionStorage.setItem(TOKEN, token);
}

async function request(path: string, signal?: AbortSignal, token = sessionStorage.getItem(TOKEN)): Promise<Response> {
  const reply = await fetch(path, { signal, headers: { Authorization: `Bearer ${token}` } });
  if (reply.ok) return reply;
  const { detail } = (await reply.json().catch(() => ({}))) as { detail?: string };
  throw new Problem(reply.status, detail ?? `the server answered ${reply.status}`);
}

export async function get<Reply>(path: string, signal: AbortSignal): Promise<Reply> {
  return (await request(path, AbortSignal.any([signal, AbortSignal.timeout(20_000)]))).json() as Promise<Reply>;
}

export const getTopics = async (signal: AbortSignal): Promise<Topic[]> => (await get<{ topics: Topic[] }>("v1/topics", signal)).topics;
export const isActivity = (topic: Topic): boolean => topic.name === "_other" || !topic.name.startsWith("_");

/** Yields the whole lines of a stream as they come, after an empty list once it is open. */
export async function* lines(path: string, signal: AbortSignal): AsyncGenerator<string[]> {
  const reader = (await request(path, signal)).body!.pipeThrough(new TextDecoderStream()).getReader();
  yield [];
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read();
    if (done) return;
    const parts = (rest + value).split("\n");
    rest = parts.pop()!;
    yield parts;
  }
}

/** Says in a sentence what went wrong. */
export function explain(error: unknown): string {
  if (!(error instanceof Problem)) return "The server cannot be reached.";
  return `${error.message.charAt(0).toUpperCase()}${error.message.slice(1)}.`;
}
