// The light curve of the star that was clicked, with the observer's choice of aperture and comparison stars.
import { type CurveChoice, type CurvePoint, type LightCurve, type Position, address, insight } from "../api";
import { byId, onSubmit, setText } from "../dom";
import { count, fixed, significant } from "../format";
import type { Shown } from "../session";
import { errorBars } from "./error_bars";
import { type Dot, Plot } from "./plot";

/** More would hide the points. */
const MOST_BARS = 100;

function parsePlaces(text: string): Position[] {
  const numbers = text.split(/[\s,;[\]xy]+/).flatMap((word) => (word ? Number(word) : []));
  if (numbers.length % 2 !== 0 || numbers.some(Number.isNaN))
    throw new Error("write comparison stars as x,y; x,y");
  return numbers.flatMap((x, k) => (k % 2 === 0 ? { x, y: numbers[k + 1] } : []));
}

/** With the names of the product's columns. */
function csvOf(points: CurvePoint[]): string {
  const rows = points.map((p) =>
    [p.bjdTdb, p.relative, p.error, p.flags, p.airmass, p.x, p.y, p.fwhm].join(","),
  );
  return ["BJD_TDB,RELATIVE_FLUX,RELATIVE_FLUX_ERROR,FLAGS,AIRMASS,FRAME_X,FRAME_Y,FWHM", ...rows, ""].join(
    "\n",
  );
}

export class LightCurvePanel {
  private plot: Plot;
  private choice: CurveChoice = {};

  constructor(picked: (frameId: string) => void, changed: () => void) {
    this.plot = new Plot(byId("light-curve"), { time: true, picked });
    onSubmit(byId("curve-choice"), "change the light curve", async () => {
      const [aperture, places] = ["curve-aperture", "curve-comparisons"].map(
        (id) => byId<HTMLInputElement>(id).value,
      );
      this.choice = { aperture: Number(aperture), comparisons: parsePlaces(places) };
      changed();
    });
  }

  /** For another observation, whose stars are elsewhere. */
  reset(): void {
    this.choice = {};
    byId<HTMLFormElement>("curve-choice").reset();
  }

  /** All the points that are ready. A long curve takes several calls. */
  async read(observationId: string, position: Position): Promise<LightCurve> {
    const MOST_POINTS = 2000;
    const from = (firstPoint: number) =>
      insight("GetLightCurve", observationId, { position, firstPoint, ...this.choice });
    let curve = await from(0);
    for (let more = curve; more.points.length === MOST_POINTS; ) {
      more = await from(curve.points.length);
      if (more.edition !== curve.edition) return { ...curve, complete: false };
      curve = { ...more, points: curve.points.concat(more.points) };
    }
    return curve;
  }

  draw(curve: LightCurve | undefined, failure: string, shown?: Shown): void {
    const stars = curve?.comparisons.length ?? 0;
    const times = new Map(shown?.frames.map(({ id, time }) => [id, time]));
    const dots = (curve?.points ?? []).flatMap(({ frameId, flux, relative, error = 0, flags }) => {
      const [x, y] = [times.get(frameId), stars > 0 ? relative : flux];
      const ink: Dot["ink"] = stars > 0 && flags !== 0 ? "bad" : undefined;
      return x === undefined || y === undefined ? [] : { x, y, error, frameId, ink };
    });
    const title = stars > 0 ? `Flux vs ${count(stars, "star")}` : "Flux, no comparison";
    this.plot.caption(failure || title, curve?.complete ? `n=${dots.length}` : failure ? "" : "…");
    this.plot.draw([{ dots, ink: "accent", style: "dots" }, errorBars(dots.length > MOST_BARS ? [] : dots)]);
    const facts = [
      curve?.aperture !== undefined && `aperture ${fixed(curve.aperture, 1)} px`,
      curve?.scatter !== undefined && `scatter ${significant(100 * curve.scatter, 2)}%`,
      ...(curve?.warnings ?? []),
    ];
    setText(byId("curve-facts"), facts.filter(Boolean).join(" · "));
    if (shown) this.offer(curve?.points ?? [], shown.observation.id);
  }

  private offer(points: CurvePoint[], observation: string): void {
    const own = byId<HTMLAnchorElement>("curve-save");
    URL.revokeObjectURL(own.href);
    own.href = URL.createObjectURL(new Blob([csvOf(points)], { type: "text/csv" }));
    for (const format of ["fits", "csv"]) {
      const query = { observation, product: "light_curves", format };
      byId<HTMLAnchorElement>(`curves-${format}`).href = address("download/stack", query);
    }
  }
}
