// A small plot with a caption, on Chart.js.
import {
  Chart,
  type ChartDataset,
  LineController,
  LineElement,
  LinearScale,
  PointElement,
  type Scale,
} from "chart.js";
import { make, setText } from "../dom";
import { clock, significant } from "../format";

Chart.register(LineController, LineElement, PointElement, LinearScale);

/** The names of colours in style.css. */
export type Ink = "accent" | "second" | "quiet" | "bad" | "good" | "text";

export interface Dot {
  x: number;
  y: number;
  /** Sets it apart, as a triangle. */
  ink?: Ink;
  frameId?: string;
}

export interface Series {
  dots: Dot[];
  ink: Ink;
  style: "dots" | "line" | "dashes" | "bar";
}

export interface PlotOptions {
  /** The x axis is in Unix seconds, or else it starts at 0. */
  time?: boolean;
  /** The y axis spans at least this. */
  span?: [number, number];
  /** Gets the frame of the dot nearest to a click. */
  picked?: (frameId: string) => void;
}

/** Ticks at round times, as many as have room for their labels. */
function tickTimes(axis: Scale): void {
  const STEPS = [1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200];
  const unit = Number.parseFloat(getComputedStyle(document.body).fontSize) / 14;
  // The y axis takes about this much of the width, and a label with seconds is the wider.
  const secondsAPixel = (axis.max - axis.min) / Math.max(40, axis.chart.width / unit - 60);
  const fits = (seconds: number) => seconds >= secondsAPixel * (seconds < 60 ? 64 : 44);
  const step = STEPS.find(fits) ?? 86400 * Math.ceil((44 * secondsAPixel) / 86400);
  axis.ticks = [];
  for (let value = step * Math.ceil(axis.min / step); value <= axis.max; value += step)
    axis.ticks.push({ value });
  // A short span may hold no round time at all.
  if (axis.ticks.length === 0) axis.ticks.push({ value: Math.round((axis.min + axis.max) / 2) });
}

export class Plot {
  private chart: Chart<"line", Dot[]>;
  private title = make("span");
  private value = make("strong");
  private series: Series[] = [];
  private chosenFrame = "";
  private redraw = () => this.draw(this.series, this.chosenFrame);

  constructor(figure: HTMLElement, { time, span, picked }: PlotOptions) {
    const canvas = make("canvas", picked && "pickable");
    canvas.setAttribute("role", "img");
    figure.append(make("figcaption", "", this.title, this.value), make("div", "plot", canvas));
    const timeLabel = (value: number | string, _: number, ticks: { value: number }[]) =>
      clock(Number(value)).slice(0, ticks.every((tick) => tick.value % 60 === 0) ? 5 : 8);
    const label = (value: number | string) =>
      Math.abs(Number(value)) >= 1e6 ? significant(Number(value), 2) : Number(Number(value).toPrecision(6));
    const grid = { color: "#8883", tickLength: 3 };
    this.chart = new Chart(canvas, {
      type: "line",
      data: { datasets: [] },
      options: {
        animation: false,
        maintainAspectRatio: false,
        events: [],
        scales: {
          x: time
            ? {
                type: "linear",
                bounds: "data",
                grace: "3%",
                grid,
                afterBuildTicks: tickTimes,
                ticks: { maxRotation: 0, callback: timeLabel },
              }
            : { type: "linear", min: 0, grid, ticks: { maxRotation: 0, maxTicksLimit: 7, callback: label } },
          y: {
            suggestedMin: span?.[0],
            suggestedMax: span?.[1],
            grid,
            ticks: { maxTicksLimit: 5, callback: label },
          },
        },
      },
    });
    canvas.onclick = (event) => {
      const away = (dot: Dot) => Math.abs(this.chart.scales.x.getPixelForValue(dot.x) - event.offsetX);
      const nearest = this.series.flatMap(({ dots }) => dots).sort((a, b) => away(a) - away(b))[0];
      if (nearest?.frameId) picked?.(nearest.frameId);
    };
    addEventListener("themechange", this.redraw);
  }

  caption(title: string, value = ""): void {
    setText(this.title, title);
    setText(this.value, value);
    this.chart.canvas.setAttribute("aria-label", `${title} ${value}`);
  }

  draw(series: Series[], chosenFrame = ""): void {
    this.series = series;
    this.chosenFrame = chosenFrame;
    const page = getComputedStyle(document.body);
    const inks = new Map<Ink, string>();
    const colour = (ink: Ink) => inks.get(ink) ?? inks.set(ink, page.getPropertyValue(`--${ink}`)).get(ink);
    const unit = Number.parseFloat(page.fontSize) / 14;
    for (const axis of Object.values(this.chart.options.scales ?? {})) {
      Object.assign(axis?.ticks ?? {}, { color: colour("quiet"), font: { size: 11 * unit } });
    }
    this.chart.data.datasets = series.map(({ dots, ink, style }): ChartDataset<"line", Dot[]> => {
      const radius = style !== "dots" ? 0 : (dots.length > 100 ? 1.5 : 2.5) * unit;
      return {
        data: dots,
        showLine: style !== "dots",
        borderColor: colour(ink),
        borderWidth: (style === "bar" ? 6 : 1.5) * unit,
        borderDash: style === "dashes" ? [5 * unit, 4 * unit] : [],
        pointStyle: dots.map((dot) => (dot.ink ? "triangle" : "circle")),
        pointBorderWidth: 0,
        pointRadius: dots.map((dot) => (dot.frameId === chosenFrame || dot.ink ? 5 * unit : radius)),
        pointBackgroundColor: dots.map(
          (dot) => colour(dot.frameId === chosenFrame ? "text" : (dot.ink ?? ink)) ?? "",
        ),
      };
    });
    this.chart.update();
  }

  dispose(): void {
    removeEventListener("themechange", this.redraw);
    this.chart.destroy();
  }
}
