// Text only ever reaches the page as text nodes, since it may come from a frame's header.

export function byId<Type extends Element = HTMLElement>(id: string): Type {
  const found = document.querySelector<Type>(`#${id}`);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** Leaves equal text alone, so that it stays selected and screen readers do not repeat it. */
export function setText(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

export interface Row<Item> {
  element: HTMLElement;
  show(item: Item): void;
  dispose?(): void;
}

/** Keeps a child for each item and updates it in place, so that focus and typing survive new frames. */
export class KeyedList<Item> {
  private rows = new Map<string, Row<Item>>();

  constructor(
    private container: Element,
    private keyOf: (item: Item) => string,
    private create: () => Row<Item>,
  ) {}

  show(items: Item[]): void {
    const keys = new Set(items.map(this.keyOf));
    for (const [key, row] of this.rows) {
      if (keys.has(key)) continue;
      row.dispose?.();
      row.element.remove();
      this.rows.delete(key);
    }
    items.forEach((item, index) => {
      const row = this.rows.get(this.keyOf(item)) ?? this.create();
      this.rows.set(this.keyOf(item), row);
      const present = this.container.children[index] ?? null;
      if (present !== row.element) this.container.insertBefore(row.element, present);
      row.show(item);
    });
  }
}

export function textList(container: Element): KeyedList<string> {
  return new KeyedList(container, String, () => {
    const element = make("li");
    return { element, show: (text) => setText(element, text) };
  });
}

export const isPressed = (button: Element) => button.getAttribute("aria-pressed") === "true";

export function onToggle(button: HTMLElement, changed: (pressed: boolean) => void): void {
  button.onclick = () => {
    button.setAttribute("aria-pressed", String(!isPressed(button)));
    changed(isPressed(button));
  };
}

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

let noticeTimer = 0;

/** Does what the user asked for, and tells them if it fails. */
export async function attempt(what: string, action: () => Promise<unknown>): Promise<void> {
  const notice = byId("notice");
  notice.hidden = true;
  try {
    await action();
  } catch (error) {
    setText(notice, `Could not ${what}: ${messageOf(error)}`);
    notice.hidden = false;
    clearTimeout(noticeTimer);
    noticeTimer = setTimeout(() => notice.toggleAttribute("hidden", true), 15_000);
  }
}

/** Empties the fields once what they hold has been taken, unless the user has gone on to the next. */
export async function emptyAfter(fields: HTMLInputElement[], taken: Promise<unknown>): Promise<void> {
  const sent = fields.map(({ value }) => value);
  await taken;
  if (fields.some(({ value }, index) => value !== sent[index])) return;
  for (const field of fields) field.value = "";
}

export function onSubmit(form: HTMLElement, what: string, action: () => Promise<unknown>): void {
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(what, action);
  };
}
