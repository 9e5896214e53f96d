// The frames' figures and latency against time.
import type { FigurePlot, Frame, Measured } from "../api";
import { KeyedList, type Row, byId, make } from "../dom";
import { fixed, significant } from "../format";
import { afterImage, coalesced } from "../pace";
import type { Shown } from "../session";
import { type Ink, Plot, type Series } from "./plot";

/** The daemon measures this for every kind. */
const LATENCY: FigurePlot = { title: "Latency, ms", decimals: 0, span: [0, 1], figures: ["latency"] };

function measured(frame: Frame, figure: string): Measured {
  return figure === "latency" ? frame.latency && 1000 * frame.latency : (frame.figures[figure] ?? null);
}

const OUTCOME_INKS: Partial<Record<Frame["outcome"], Ink>> = {
  rejected: "bad",
  failed: "bad",
  excluded: "quiet",
};

export class Conditions {
  private frames: Frame[] = [];
  /** By title. A plot takes its place at once, or the frames' table would jump when it is drawn. */
  private drawings = new Map<string, () => void>();
  private chosenFrame = "";
  private plots = new KeyedList<FigurePlot>(
    byId("conditions"),
    ({ title }) => title,
    () => this.createPlot(),
  );
  // Long nights take longer to draw, and are drawn less often.
  private redraw = coalesced(
    async () => {
      await afterImage();
      for (const draw of this.drawings.values()) draw();
    },
    () => 500 + this.frames.length,
  );

  constructor(private picked: (frameId: string) => void) {}

  show({ kind, frames }: Shown, chosenFrame: string): void {
    this.frames = frames;
    // Only a star catalogue gives frames a zero point.
    const calibrated = frames.some(({ figures }) => figures.zero_point != null);
    const plots = kind.plots.filter(({ figures }) => calibrated || !figures.includes("zero_point"));
    this.chosenFrame = chosenFrame;
    this.plots.show([...plots, LATENCY]);
    this.redraw();
  }

  private createPlot(): Row<FigurePlot> {
    const element = make("figure");
    let plot: Plot | undefined;
    let shownTitle = "";
    const draw = ({ title, decimals, span, figures }: FigurePlot) => {
      plot ??= new Plot(element, { time: true, span: span ?? undefined, picked: this.picked });
      const current = this.frames.find(({ id }) => id === this.chosenFrame) ?? this.frames.at(-1);
      const latest = figures.map((figure) => current && measured(current, figure));
      plot.caption(
        title,
        latest.map((value) => (decimals ? fixed(value, decimals) : significant(value))).join(", "),
      );
      plot.draw(
        figures.map((figure, order) => this.seriesOf(figure, order === 0 ? "accent" : "second")),
        this.chosenFrame,
      );
    };
    const show = (wanted: FigurePlot) => {
      shownTitle = wanted.title;
      this.drawings.set(shownTitle, () => draw(wanted));
    };
    const dispose = () => {
      this.drawings.delete(shownTitle);
      plot?.dispose();
    };
    return { element, show, dispose };
  }

  private seriesOf(figure: string, ink: Ink): Series {
    const usualStars = this.frames.findLast(({ outcome }) => outcome === "stacked")?.figures.stars ?? 0;
    // With its stars gone, a frame has nothing to measure a transparency by.
    const clouded = ({ figures: { stars } }: Frame) =>
      figure === "transparency" && stars != null && stars < usualStars / 10;
    const dots = this.frames.flatMap((frame) => {
      const y = measured(frame, figure) ?? (clouded(frame) ? 0 : null);
      return y === null ? [] : { x: frame.time, y, frameId: frame.id, ink: OUTCOME_INKS[frame.outcome] };
    });
    return { dots, ink, style: "dots" };
  }
}
