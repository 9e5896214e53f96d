// The controls for limits, stretch and colours, and the colour bar that shows them.
import { attempt, byId, isPressed, onToggle, setText } from "../dom";
import { significant } from "../format";
import { type Limits, makePalette } from "./scale";
import type { Look } from "./tiles";

const ENDS = ["low", "high"];
const select = (id: string) => byId<HTMLSelectElement>(id);
const typed = (end: string) => byId<HTMLInputElement>(`held-${end}`);

function limitTexts(limits?: Limits): string[] {
  const alike = limits ? Math.floor(Math.log10(Math.abs(limits[1]) / (limits[1] - limits[0]))) : 0;
  return ENDS.map((_, k) => significant(limits?.[k], Math.min(7, 3 + Math.max(0, alike))));
}

export class LookControls {
  private onScreen?: Limits;
  private held?: Limits;

  constructor(private changed: () => void) {
    for (const id of ["stretch", "colours"]) select(id).onchange = () => this.apply();
    select("limits").onchange = () => this.hold(undefined);
    onToggle(byId("hold"), (on) => this.hold(on ? this.onScreen : undefined));
    for (const end of ENDS) {
      typed(end).onchange = () => attempt("use these limits", async () => this.takeTyped());
      byId(end).onclick = () => {
        if (!isPressed(byId("hold"))) this.hold(this.onScreen);
        typed(end).select();
      };
    }
    this.drawBar();
  }

  get look(): Look {
    return { limits: select("limits").value, held: this.held, palette: this.palette() };
  }

  show(limits?: Limits): void {
    this.onScreen = limits;
    limitTexts(limits).forEach((text, k) => setText(byId(ENDS[k]), text));
  }

  private palette(steps?: number): Uint32Array {
    return makePalette(select("stretch").value, select("colours").value, steps);
  }

  private hold(limits: Limits | undefined): void {
    this.held = limits;
    byId("hold").setAttribute("aria-pressed", String(limits !== undefined));
    limitTexts(limits).forEach((text, k) => {
      Object.assign(typed(ENDS[k]), { hidden: !limits, value: limits ? text : "" });
      byId(ENDS[k]).hidden = limits !== undefined;
    });
    this.apply();
  }

  /** Limits that cross are left in the fields, since the other may be typed next. */
  private takeTyped(): void {
    const [low, high] = ENDS.map((end) => typed(end).valueAsNumber);
    if (!(low < high)) throw new Error("the low one must be a number below the high one");
    this.held = [low, high];
    this.apply();
  }

  private apply(): void {
    this.drawBar();
    this.changed();
  }

  private drawBar(): void {
    const bar = byId<HTMLCanvasElement>("colour-bar");
    const colours = new Uint8ClampedArray(this.palette(bar.width).buffer);
    bar.getContext("2d")?.putImageData(new ImageData(colours, bar.width), 0, 0);
  }
}
