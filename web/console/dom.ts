// The one way that the console makes elements. A string always becomes a text node.

export type Child = Node | string | false | undefined;
type Attributes = Record<string, string | boolean | undefined | ((event: Event) => void)>;

/** Makes an element such as "div.card.wide". A function among the attributes listens to that event. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  selector: Tag | `${Tag}.${string}`,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag as Tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill<Parent extends Element>(parent: Parent, ...children: Child[]): Parent {
  parent.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
  return parent;
}

/** Is fill for a refresh. It leaves equal content alone, and keeps the focus on the element with the same data-key. */
export function refill(parent: Element, ...children: Child[]): void {
  const next = fill(parent.cloneNode() as Element, ...children);
  if (next.isEqualNode(parent)) return;
  const keyed = (): HTMLElement[] => [...parent.querySelectorAll<HTMLElement>("[data-key]")];
  const focused = keyed().find((element) => element === document.activeElement)?.dataset.key;
  const scrolled = new Map(keyed().map((element) => [element.dataset.key, element.scrollLeft]));
  parent.replaceChildren(...next.childNodes);
  for (const element of keyed()) {
    element.scrollLeft = scrolled.get(element.dataset.key) ?? 0;
    if (element.dataset.key === focused) element.focus({ preventScroll: true });
  }
}

const ICONS = {
  theme: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 3v18M12 8h7.5M12 12h9M12 16h7.5",
  leave: "M9 4H6a2 2 0 0 0-2 2v12a2 2 0 0 0 2 2h3M15 8l4 4-4 4M19 12H9",
  chevron: "M9 6l6 6-6 6",
  check: "M5 12.5l4.5 4.5L19 7.5",
  alert: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 8v5M12 16v.1",
  chart: "M4 4v16h16M8 15l4-5 3 3 4-6",
  pulse: "M3 12h4l3-7 4 14 3-7h4",
};

export function icon(name: keyof typeof ICONS): SVGElement {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.classList.add("icon");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", ICONS[name]);
  return svg;
}
