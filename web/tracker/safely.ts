/** Wraps a function so that its failure is a warning, never an error in the page. */
export function safely<Args extends unknown[]>(action: (...args: Args) => unknown): (...args: Args) => void {
  return (...args) => {
    try {
      action(...args);
    } catch (error) {
      console.warn("footfall:", error);
    }
  };
}

/** Listens on the window, ahead of any handler that could stop the event. */
export function on<E extends Event>(types: string, listener: (event: E) => unknown): void {
  for (const type of types.split(" ")) {
    addEventListener(type, safely(listener) as EventListener, { capture: true, passive: true });
  }
}
