// Who the visitor is, and whether anything may be stored. Storage is read for
// each event, so that tabs agree on ids, on signing out and on consent.
import type { Options } from "./footfall";
import { keys, load, remove, save } from "./storage";

interface State {
  visitor?: string;
  user?: string;
  session?: string;
  /** The time of the session's last event. */
  seen?: number;
  /** Whether a page view has been sent with this visitor id. */
  viewed?: boolean;
}

export interface Identity {
  mayStore(): boolean;
  /** What is known now. Ids that storage did not keep are left out: they would make each page a new visitor. */
  current(): State;
  /** Notes an event, with its id if it is a page view. Returns the session, even one that is not stored or sent. */
  touch(time: number, pageviewId?: string): string;
  /** Whether a time lies well before the stored session. */
  predates(time: number): boolean;
  identify(userId: string): void;
  reset(): void;
  consent(granted: boolean): void;
}

const STATE = "visitor";
const CONSENT = "consent";

/** 96 random bits. Pages on plain http have no crypto.randomUUID. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function createIdentity(options: Options): Identity {
  const sessionMs = (Number(options.sessionMinutes) || 30) * 60_000;
  const forbidden = options.cookieless || navigator.globalPrivacyControl;
  let refused = false;
  let user: string | undefined; // Stands in while there is no stored state.
  let unstored: State = {}; // Likewise for the session.

  const mayStore = (): boolean => !forbidden && !refused && (!options.requireConsent || !!load(CONSENT));
  const current = (): State => (mayStore() && load<State>(STATE)) || { user };
  const update = (change: State): void => {
    if (mayStore()) save(STATE, { ...current(), ...change });
  };

  return {
    mayStore,
    current,
    predates: (time) => (current().seen ?? 0) - time >= sessionMs,
    touch(time, pageviewId) {
      const { visitor = randomId(), session: last = "", seen = 0, viewed } = { ...unstored, ...current() };
      // The server names a visit without ids after its first page view. Taking
      // that name keeps it one visit when consent comes.
      const next = pageviewId && !mayStore() ? `v-${pageviewId}` : randomId();
      // Far in the other direction means that the clock was set back.
      const session = last && Math.abs(time - seen) < sessionMs ? last : next;
      update({ visitor, session, seen: time, viewed: viewed || !!pageviewId });
      unstored = current().session ? {} : { session, seen: time };
      return session;
    },
    identify(userId) {
      user = userId;
      update({ user });
    },
    reset() {
      user = undefined;
      unstored = {};
      remove(STATE);
      update({}); // An empty state outranks the user that another tab remembers.
    },
    consent(granted) {
      refused = granted !== true; // The text "false" is no consent.
      if (refused) keys("").forEach(remove);
      else if (!forbidden) {
        save(CONSENT, true);
        update({ ...unstored, ...current() }); // Now, because banners often reload the page.
      }
    },
  };
}
