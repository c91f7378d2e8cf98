// The tracker: turns calls and navigations into events. Start reading here.
import { createEngagement } from "./engagement";
import type { Options, Page, Tracker } from "./footfall";
import { createIdentity, randomId } from "./identity";
import { createQueue } from "./queue";
import { address, watchRoutes, withoutTags } from "./routes";
import { on, safely } from "./safely";
import { createSender } from "./sender";

/** Every event carries these from its page view, and so gets the same source and channel. */
interface View {
  pageview_id?: string;
  url: string;
  referrer: string;
}

const TITLE_WAIT_MS = 50; // Routers set the title after the address.
const MAX_PRERENDERED_CALLS = 500;

export function start(trackerUrl: string, options: Options): Tracker {
  const { hashRoutes, manual } = options;
  const endpoint = (options.endpoint ? new URL(options.endpoint, location.href) : new URL("v1/events", trackerUrl)).href;
  const identity = createIdentity(options);
  const queue = createQueue(endpoint, identity.mayStore);
  const sender = createSender(endpoint, queue);
  const engagement = createEngagement((Number(options.idleSeconds) || 60) * 1000, (ms, time) => {
    if (view.pageview_id) emit("engagement", { engaged_ms: ms }, time);
  });

  let view: View = { url: address(hashRoutes), referrer: document.referrer };
  let viewSession: string | undefined;
  let dueUrl = manual ? "" : view.url; // A page view that is yet to be sent.
  let prerenderedCalls = 0;

  function emit(type: string, fields: object, time = Date.now()): void {
    // A tab that slept reports old time, which must not end the session that another has begun.
    const late = type === "engagement" && identity.predates(time);
    const session = late ? viewSession : identity.touch(time, type === "pageview" ? view.pageview_id : undefined);
    const { visitor, user, session: stored } = identity.current();
    // A new session on a page that stayed open is no new arrival from its referrer or ad.
    if (viewSession && session !== viewSession) view.referrer = view.url = withoutTags(view.url);
    viewSession = session;
    const event = {
      id: randomId(),
      type,
      time,
      site: options.site,
      visitor_id: visitor,
      user_id: user,
      session_id: stored && session,
      ...view,
      title: type === "engagement" ? undefined : document.title,
      language: navigator.language,
      screen: `${screen.width}x${screen.height}`,
      ...fields,
    };
    queue.add(event);
    sender.send();
  }

  // After a reload or a step back, document.referrer still names the search engine
  // that led here once. The exception is a visitor id with no page view yet, as
  // when a consent banner reloads the page: that visit still needs its source.
  function isRevisit(): boolean {
    const [entry] = performance.getEntriesByType("navigation") as PerformanceNavigationTiming[];
    return /reload|back/.test(`${entry?.type}`) && (!identity.mayStore() || !!identity.current().viewed);
  }

  function page({ url = address(hashRoutes), title = document.title, props }: Page = {}): void {
    url = new URL(url, location.href).href;
    dueUrl = "";
    engagement.report();
    const referrer = view.pageview_id ? view.url : isRevisit() ? url : view.referrer;
    view = { pageview_id: randomId(), url, referrer };
    viewSession = undefined;
    engagement.resume();
    emit("pageview", { title, props });
  }

  /** Holds a call back while the page is prerendered: it may never be shown. */
  function whenShown<Args extends unknown[]>(action: (...args: Args) => void): (...args: Args) => void {
    const run = safely(action);
    return (...args) => {
      if (!document.prerendering) run(...args);
      else if (prerenderedCalls++ < MAX_PRERENDERED_CALLS) {
        document.addEventListener("prerenderingchange", () => run(...args));
      }
    };
  }

  const settle = safely(() => dueUrl && !document.prerendering && page({ url: dueUrl }));

  function moved(url: string, replaced: boolean): void {
    if (!replaced) settle(); // A redirect takes the place of a view that is still due.
    dueUrl = url;
    setTimeout(settle, TITLE_WAIT_MS);
  }

  function track(type: string, props?: object): void {
    settle();
    emit(type, { props });
  }

  function leave(): void {
    settle();
    engagement.pause();
    engagement.report();
    sender.leave();
  }

  if (!manual) watchRoutes(hashRoutes, moved);
  on<PageTransitionEvent>("pageshow", (event) => event.persisted && (manual ? engagement.resume() : page()));
  on("pagehide", leave);
  on("visibilitychange", () => (document.hidden ? leave() : engagement.resume()));
  // The first view waits for the calls made before and just after starting, such as consent.
  queueMicrotask(whenShown(settle));

  return {
    track: whenShown(track),
    page: whenShown(page),
    consent: whenShown(identity.consent),
    identify: whenShown((userId, traits) => {
      // "undefined" as an id would merge everyone who is signed out.
      if (!userId && userId !== 0) throw new Error("identify needs a user id");
      identity.identify(`${userId}`);
      track("identify", traits);
    }),
    reset: whenShown(() => {
      engagement.report();
      identity.reset();
    }),
  };
}
