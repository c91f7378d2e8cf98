// All that the tracker keeps is JSON in localStorage, under keys that start with
// the format's version. Storage that is blocked or full reads as empty and
// ignores writes.

const PREFIX = "footfall.1.";

function attempt<T>(action: (storage: Storage) => T): T | undefined {
  try {
    return action(localStorage);
  } catch {
    return undefined;
  }
}

export function load<T>(key: string): T | undefined {
  return attempt((storage) => JSON.parse(storage[PREFIX + key]));
}

export function save(key: string, value: unknown): void {
  attempt((storage) => storage.setItem(PREFIX + key, JSON.stringify(value)));
}

export function remove(key: string): void {
  attempt((storage) => storage.removeItem(PREFIX + key));
}

export function keys(start: string): string[] {
  return (attempt(Object.keys) ?? [])
    .filter((key) => key.startsWith(PREFIX + start))
    .map((key) => key.slice(PREFIX.length));
}
