// Time on page: the clock runs while the page is visible and had input lately.
import { on, safely } from "./safely";

export interface Engagement {
  /** Counts from now, as after an input. */
  resume(): void;
  /** Stops counting until the next input. */
  pause(): void;
  /** Hands over the time that has not been reported yet. */
  report(): void;
}

// Bounds what a crash loses, and keeps the session of a long read alive.
const REPORT_MS = 60_000;

export function createEngagement(idleMs: number, emit: (engagedMs: number, time: number) => void): Engagement {
  // Durations come from the steady clock. The wall clock only dates a report,
  // because the steady one may stand still while a laptop sleeps.
  let countedTo = 0;
  let idleAt = 0;
  let idleAtWall = 0;
  let engagedMs = 0;
  let timer = 0;
  let cached = false; // A page in the back-forward cache turns visible before it is a new view.

  const count = (): void => {
    const now = performance.now();
    engagedMs += Math.max(0, Math.min(now, idleAt) - countedTo);
    countedTo = now;
  };

  const runFor = (ms: number): void => {
    count();
    idleAt = countedTo + ms;
    idleAtWall = Date.now() + ms;
  };

  const report = safely(() => {
    count();
    clearTimeout(timer);
    timer = countedTo < idleAt ? setTimeout(report, REPORT_MS) : 0;
    const ms = Math.round(engagedMs);
    engagedMs = 0;
    if (ms) emit(ms, Math.min(Date.now(), idleAtWall));
  });

  const resume = (): void => {
    if (cached || document.hidden || document.prerendering) return;
    // Time from before a long break belongs to the session before it.
    if (Date.now() > idleAtWall + REPORT_MS) report();
    runFor(idleMs);
    timer ||= setTimeout(report, REPORT_MS);
  };

  const pause = (): void => {
    if (performance.now() < idleAt) runFor(0);
  };

  on("pagehide pageshow", (event) => (cached = event.type === "pagehide"));
  // Scrolling and silent video are left out: carousels and banners do both with nobody there.
  on("pointerdown pointermove touchmove wheel keydown", resume);
  on("focus", (event) => event.target === window && resume());
  on("timeupdate", (event) => (event.target as HTMLMediaElement).muted || resume());
  // The document keeps the focus when it moves to a frame inside, such as a card form.
  on("blur", () => document.hasFocus() || pause());

  return { resume, pause, report };
}
