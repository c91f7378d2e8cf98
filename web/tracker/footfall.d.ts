/** An event's own data: anything that JSON can hold. */
export type Props = Record<string, unknown>;

/** On a script tag, each option is a `data-` attribute: `idleSeconds` is `data-idle-seconds`. */
export interface Options {
  /** Where events are posted. Default: `v1/events`, relative to the tracker's own URL. */
  endpoint?: string;
  /** Tells apart sites that share a server. */
  site?: string;
  /** Store nothing until `consent(true)`. */
  requireConsent?: boolean;
  /** Store nothing, ever. */
  cookieless?: boolean;
  /** Count a change of the URL's fragment as a page view. */
  hashRoutes?: boolean;
  /** Send a page view only when `page()` is called. */
  manual?: boolean;
  /** Time on page stops this long after the last input. Default: 60. */
  idleSeconds?: number;
  /** A session ends this long after its last event. Default: 30. */
  sessionMinutes?: number;
}

/** What a page view reports in place of the document's own URL and title. */
export interface Page {
  url?: string;
  title?: string;
  props?: Props;
}

/** No method throws. A call that cannot be carried out leaves a warning in the console. */
export interface Tracker {
  /** Sends an event. Its type names the topic. */
  track(type: string, props?: Props): void;
  /** Sends an `identify` event, and puts the user's id on every later event. */
  identify(userId: string | number, traits?: Props): void;
  /** Sends a page view. */
  page(page?: Page): void;
  /** Forgets the user, the visitor and the session: call it on signing out. */
  reset(): void;
  /** Allows storage, or forbids it and erases what is stored. */
  consent(granted: boolean): void;
}

/** A method's name and arguments, for `(window.footfall ||= []).push(call)`. */
export type Call = { [Name in keyof Tracker]: [Name, ...Parameters<Tracker[Name]>] }[keyof Tracker];

/** Starts a tracker. Call it once a page, in the browser. */
export function init(options?: Options): Tracker;
