// The table of frames, newest first, where they are excluded and restored.
import { type Frame, address, request } from "../api";
import { KeyedList, type Row, attempt, byId, make, setText } from "../dom";
import { clock, fixed, significant } from "../format";
import { mayChange } from "../rights";
import type { Shown } from "../session";

const PAGE = 20;
/** Stands where the link to the reduced frame would. */
const WHY_NOT_REDUCED: Partial<Record<Frame["outcome"], string>> = {
  excluded: "restore to reduce",
  failed: "not reduced",
};

const outcomeText = ({ outcome, reason, warnings }: Frame) =>
  [outcome, reason, ...warnings].filter(Boolean).join(" · ");

export class FrameTable {
  private shown?: Shown;
  private chosenFrame = "";
  /** One past the newest frame in the table; undefined follows the night. */
  private end?: number;
  /** The same while the mouse is over the rows, which must not move under it. */
  private endUnderMouse?: number;
  private rows = new KeyedList<Frame>(
    byId("frame-rows"),
    ({ id }) => id,
    () => this.createRow(),
  );

  constructor(private picked: (frameId: string) => void) {
    byId("earlier").onclick = () => this.turn(-PAGE);
    byId("later").onclick = () => this.turn(PAGE);
    byId("frame-rows").onpointerenter = ({ pointerType }) => {
      if (pointerType === "mouse") this.endUnderMouse = this.shown?.frames.length;
    };
    byId("frame-rows").onpointerleave = () => {
      this.endUnderMouse = undefined;
      this.draw();
    };
    byId("unchoose").onclick = () => picked("");
  }

  show(shown: Shown, chosenFrame: string): void {
    if (shown.observation.id !== this.shown?.observation.id) this.end = this.endUnderMouse = undefined;
    this.shown = shown;
    setText(
      byId("sky-heading"),
      shown.kind.plots.find(({ figures }) => figures.includes("sky"))?.title ?? "Sky",
    );
    if (chosenFrame !== this.chosenFrame) {
      // The table holds still while a frame is chosen, so that a new one cannot move its buttons.
      const index = shown.frames.findIndex(({ id }) => id === chosenFrame);
      const end = this.end ?? this.endUnderMouse ?? shown.frames.length;
      this.end = index < 0 ? undefined : index < end && index >= end - PAGE ? end : index + 1;
      this.chosenFrame = chosenFrame;
    }
    this.draw();
  }

  private turn(rows: number): void {
    const count = this.shown?.frames.length ?? 0;
    const end = Math.max(PAGE, (this.end ?? count) + rows);
    this.end = end < count ? end : undefined;
    this.draw();
  }

  private draw(): void {
    const frames = this.shown?.frames ?? [];
    const end = this.end ?? this.endUnderMouse ?? frames.length;
    this.rows.show(frames.slice(Math.max(0, end - PAGE), end).reverse());
    byId<HTMLButtonElement>("earlier").disabled = end <= PAGE;
    byId<HTMLButtonElement>("later").disabled = end >= frames.length;
    this.drawChosen(frames.find(({ id }) => id === this.chosenFrame));
  }

  /** Beside the plots in which it may have been chosen, since its row is far below them. */
  private drawChosen(frame?: Frame): void {
    byId("chosen").hidden = !frame;
    if (!frame) return;
    setText(byId("chosen-text"), `${frame.name} · ${outcomeText(frame)}`);
    this.showToggle(byId("chosen-toggle"), frame);
  }

  private showToggle(toggle: HTMLButtonElement, frame: Frame): void {
    const query = { observation: this.shown?.observation.id ?? "", frame: frame.id };
    const action = frame.outcome === "excluded" ? "Restore" : "Exclude";
    const verb = action.toLowerCase();
    setText(toggle, action);
    toggle.disabled = !mayChange();
    toggle.setAttribute("aria-label", `${action} ${frame.name}`);
    toggle.onclick = () =>
      attempt(`${verb} ${frame.name}`, () => request(`page/${verb}`, query, { method: "POST" }));
  }

  private createRow(): Row<Frame> {
    const [name, toggle] = [make("button", "name"), make("button", "toggle")];
    const [reduced, raw] = [make("a", "", "reduced"), make("a", "", "raw")];
    const unreduced = make("span", "quiet");
    const numbers = Array.from({ length: 5 }, () => make("td"));
    const outcome = make("td", "outcome");
    const element = make(
      "tr",
      "",
      make("td", "", name),
      make("td", "", toggle),
      ...numbers,
      make("td", "", unreduced, reduced, " ", raw),
      outcome,
    );
    const show = (frame: Frame) => {
      const query = { observation: this.shown?.observation.id ?? "", frame: frame.id };
      const chosen = frame.id === this.chosenFrame;
      element.className = `${frame.outcome}${chosen ? " chosen" : ""}`;
      setText(name, frame.name);
      name.setAttribute("aria-pressed", String(chosen));
      name.onclick = () => this.picked(chosen ? "" : frame.id);
      this.showToggle(toggle, frame);
      const texts = [
        clock(frame.time),
        fixed(frame.figures.fwhm, 2),
        fixed(frame.figures.transparency, 2),
        significant(frame.figures.sky, 4),
        fixed(frame.figures.ellipticity, 2),
      ];
      texts.forEach((text, index) => setText(numbers[index], text));
      reduced.href = address("download/reduced", query);
      reduced.hidden = frame.outcome in WHY_NOT_REDUCED;
      setText(unreduced, WHY_NOT_REDUCED[frame.outcome] ?? "");
      raw.href = address("download/raw", query);
      setText(outcome, outcomeText(frame));
    };
    return { element, show };
  }
}
