// The star that was clicked: its measurements, profile and light curve, and what the observer knows of it.
import { type Calibration, type LightCurve, type Position, type Sky, type Star, insight } from "../api";
import { attempt, byId, messageOf, onSubmit, setText } from "../dom";
import {
  angleText,
  count,
  fixed,
  magnitudeText,
  parseSky,
  positionText,
  significant,
  skyText,
} from "../format";
import type { Ring } from "../image/map";
import { afterImage, coalesced } from "../pace";
import type { Shown } from "../session";
import { LightCurvePanel } from "./light_curve";
import { Plot } from "./plot";

const HINT = "Click a star to measure it.";

interface Choice {
  observationId: string;
  position: Position;
  reach: number;
  star?: Star;
  curve?: LightCurve;
}

interface Listeners {
  found(position: Position): void;
  rings(rings: Ring[]): void;
  picked(frameId: string): void;
}

function calibrationText({
  zeroPoint,
  offsetEast,
  offsetNorth,
  knownPositions,
  hasWcs,
}: Calibration): string {
  const parts = zeroPoint === undefined ? [] : [`Zero point ${fixed(zeroPoint, 2)} mag.`];
  if (offsetEast !== undefined) {
    parts.push(`Pointing corrected by ${fixed(offsetEast, 1)}″ east, ${fixed(offsetNorth, 1)}″ north.`);
  } else if (knownPositions > 0) {
    parts.push(
      hasWcs
        ? "Sky coordinates set from 3 stars."
        : `These frames have no WCS: give ${count(3 - knownPositions, "more star")}.`,
    );
  }
  return parts.join(" ");
}

function arcsecondsBetween(a: Sky, b: Sky): number {
  const [ra, dec, first, second] = [a.ra - b.ra, a.dec - b.dec, a.dec, b.dec].map(
    (angle) => (angle * Math.PI) / 180,
  );
  const haversine = Math.sin(dec / 2) ** 2 + Math.cos(first) * Math.cos(second) * Math.sin(ra / 2) ** 2;
  return (3600 * 360 * Math.asin(Math.sqrt(haversine))) / Math.PI;
}

export class StarPanel {
  private shown?: Shown;
  private choice?: Choice;
  private profile = new Plot(byId("profile"), { span: [0, 0] });
  private lightCurve: LightCurvePanel;
  private measure = coalesced(
    () => this.measureOnce(),
    () => 300,
  );

  constructor(private listeners: Listeners) {
    this.lightCurve = new LightCurvePanel(listeners.picked, () => this.measure());
    onSubmit(byId("identify"), "use this star", () => this.identify());
    byId("forget").onclick = () => attempt("take them back", () => this.forget());
  }

  show(shown: Shown): void {
    const before = this.shown?.observation;
    this.shown = shown;
    byId("forget").hidden = !shown.observation.identified;
    if (shown.observation.id !== before?.id) {
      this.choice = undefined;
      this.lightCurve.reset();
      setText(byId("identified"), "");
      this.clear(HINT);
    } else if (shown.observation.revision !== before.revision) {
      this.measure();
    }
  }

  choose(position: Position, reach: number): void {
    if (!this.shown) return;
    this.choice = { observationId: this.shown.observation.id, position, reach };
    byId<HTMLFormElement>("identify").reset();
    setText(byId("identified"), "");
    this.measure();
  }

  private clear(hint: string): void {
    byId("star").hidden = true;
    byId("star-hint").hidden = false;
    setText(byId("star-hint"), hint);
    setText(byId("star-brief"), hint === HINT ? "" : hint);
    this.listeners.rings([]);
  }

  private async measureOnce(): Promise<void> {
    await afterImage();
    const choice = this.choice;
    if (!choice) return;
    try {
      const { star } = await insight("MeasureStar", choice.observationId, {
        position: choice.position,
        reach: choice.reach,
      });
      if (choice !== this.choice) return;
      const isNew = !choice.star;
      // A click that is clear of a star may be meant for something beside it, too faint to see yet.
      const away = Math.hypot(star.position.x - choice.position.x, star.position.y - choice.position.y);
      if (isNew && away <= Math.max(star.fwhm ?? 0, choice.reach / 3)) this.listeners.found(star.position);
      // From now on it is this star, and not a neighbour that comes out of the noise.
      Object.assign(choice, { star, position: star.position, reach: 1 });
      this.drawStar(star);
      if (isNew) this.drawCurve(choice, ""); // in place of the last star's
      // On a laptop the panels above, which scroll with this last one, may have filled the column.
      const column = byId("star").closest("aside");
      if (isNew) column?.scrollTo(0, column.scrollHeight);
    } catch (error) {
      if (choice === this.choice) this.clear(`Not measured: ${messageOf(error)}.`);
      return;
    }
    const failure = await this.extendCurve(choice).then(() => "", messageOf);
    if (choice === this.choice) this.drawCurve(choice, failure);
  }

  private async extendCurve(choice: Choice): Promise<void> {
    choice.curve = await this.lightCurve.read(choice.observationId, choice.position);
    if (!choice.curve.complete) this.measure();
  }

  private drawStar(star: Star): void {
    byId("star").hidden = false;
    byId("star-hint").hidden = true;
    // The light of blank sky, or of a star's wing, is no star's.
    const { fwhm, flux, fluxError, snr, magnitude, magnitudeError }: Partial<Star> =
      star.fwhm === undefined ? {} : star;
    setText(byId("star-fwhm"), fwhm === undefined ? "–" : `${fixed(fwhm, 2)} px`);
    const fluxText = significant(flux) + (fluxError === undefined ? "" : ` ± ${significant(fluxError, 2)}`);
    setText(byId("star-flux"), fluxText);
    setText(byId("star-snr"), significant(snr));
    setText(byId("star-magnitude"), magnitudeText(magnitude, magnitudeError));
    const brightness = magnitude === undefined ? `${fluxText} ADU/s` : `${fixed(magnitude, 2)} mag`;
    const brief = `FWHM ${fixed(fwhm, 2)} px · S/N ${significant(snr)} · ${brightness}`;
    setText(byId("star-brief"), fwhm === undefined ? "No star here" : brief);
    const remark = fwhm === undefined ? "no star here" : star.saturated && "saturated";
    const facts = [positionText(star.position), star.sky && skyText(star.sky), remark];
    setText(byId("star-place"), facts.filter(Boolean).join(" · "));
    const dots = (points: Star["fit"]) => points.map(({ radius, value }) => ({ x: radius, y: value }));
    this.profile.caption(
      "Profile, px",
      star.fwhmArcsec === undefined ? "" : `${significant(star.fwhmArcsec, 2)}″`,
    );
    this.profile.draw([
      { dots: dots(star.fit), ink: "second", style: "line" },
      { dots: dots(star.profile), ink: "accent", style: "dots" },
    ]);
  }

  private drawCurve({ position, curve }: Choice, failure: string): void {
    const comparisons = curve?.comparisons ?? [];
    this.lightCurve.draw(curve, failure, this.shown);
    this.listeners.rings([
      { position, kind: "star" },
      ...comparisons.map((position): Ring => ({ position, kind: "comparison" })),
    ]);
  }

  private async identify(): Promise<void> {
    if (!this.choice) return;
    const [magnitude, place] = ["known-magnitude", "known-place"].map((id) =>
      byId<HTMLInputElement>(id).value.trim(),
    );
    const sky = place ? parseSky(place) : undefined;
    if (sky && !this.isMeant(sky)) return;
    const { calibration } = await insight("IdentifyStar", this.choice.observationId, {
      position: this.choice.position,
      magnitude: magnitude ? Number(magnitude) : undefined,
      sky,
    });
    setText(byId("identified"), calibrationText(calibration));
  }

  /** Asks, when the correction is more than a telescope misses by, or than a solved field can be wrong. */
  private isMeant(sky: Sky): boolean {
    const believed = this.choice?.star?.sky;
    const away = believed ? arcsecondsBetween(believed, sky) : 0;
    const likely = this.shown?.observation.solved ? 5 : 120;
    return (
      away <= likely || confirm(`That is ${angleText(away)} from where the star seems to be. Move the field?`)
    );
  }

  private async forget(): Promise<void> {
    await insight("IdentifyStar", this.shown?.observation.id ?? "", { forget: true });
    setText(byId("identified"), "The known magnitudes and positions are taken back.");
  }
}
