// An observation of spectra: the 2-D spectrum above the 1-D one, their controls, and the marking of a range.
import { type Observation, type SlitObject, type Spectra, type Target, insight } from "../api";
import { KeyedList, attempt, byId, emptyAfter, make, messageOf, onSubmit, setText } from "../dom";
import { count, significant } from "../format";
import { coalesced, goFirst } from "../pace";
import { type Curves, Graph, type Overlay, type Span } from "./graph";
import { LINE_LISTS, type Line } from "./lines";
import { Picture } from "./picture";
import { smoothed } from "./smoothing";
import { Zoom } from "./zoom";

/** Slit positions no further apart mean the same object, as they do to the daemon. */
const SAME_OBJECT = 3;
/** On either side of the object, when the whole slit is not shown. */
const NEARBY_ROWS = 30;

const input = (id: string) => byId<HTMLInputElement>(id);
const select = (id: string) => byId<HTMLSelectElement>(id);
const NOTHING: Curves = { wavelength: [], values: [], errors: [], sky: [] };

export class SpectrumPanel {
  private observation?: Observation;
  private spectra?: Spectra;
  /** The slit position that the observer chose. */
  private wanted?: number;
  private targets: Target[] = [];
  private problem = "";
  private curves = NOTHING;
  private picture = new Picture(byId("slit-picture"));
  private graph = new Graph(byId("spectrum-graph"));
  private zoom = new Zoom(byId("slit"), () => this.draw());
  private labels = new KeyedList<SlitObject>(
    byId("slit-objects"),
    ({ slitPosition }) => slitPosition.toFixed(0),
    () => {
      const element = make("span");
      return { element, show: (object) => this.showLabel(element, object) };
    },
  );
  private refresh = coalesced(
    () => goFirst(this.fetchSpectra()),
    () => 100,
  );
  private repaint = coalesced(() => this.paint());

  constructor() {
    for (const id of ["slit", "spectrum-graph"]) this.zoom.listenOn(byId(id));
    this.zoom.onDrag(
      byId("slit"),
      (from, to) => this.zoom.pan(from - to),
      (event) => this.pick(this.positionAt(event)),
    );
    this.zoom.onDrag(byId("spectrum-graph"), (from, to) => this.offerRange(from, to));
    byId("spectrum").onmousemove = (event) => this.readOut(event);
    byId("zoom-in").onclick = () => this.zoom.magnify(2);
    byId("zoom-out").onclick = () => this.zoom.magnify(0.5);
    byId("zoom-all").onclick = () => this.zoom.show();
    for (const id of [
      "quantity",
      "smoothing",
      "slit-rows",
      "line-list",
      "redshift",
      "range-low",
      "range-high",
    ])
      byId(id).oninput = byId(id).onchange = () => this.draw();
    select("object").onchange = () => this.choose(Number(select("object").value));
    byId("unplace").onclick = () => attempt("remove the object", () => this.place(this.placedHere(), true));
    onSubmit(byId("mark-range"), "mark the range", () => this.markRange());
    addEventListener("themechange", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(byId("slit"));
  }

  show(observation: Observation): void {
    if (observation.id !== this.observation?.id) {
      this.spectra = this.wanted = undefined;
      this.picture.clear();
      this.zoom.show();
    }
    this.observation = observation;
    this.refresh();
  }

  showTargets(targets: Target[]): void {
    const changed = (list: Target[]) => JSON.stringify(list.map(({ range }) => range));
    const same = changed(targets) === changed(this.targets);
    this.targets = targets;
    if (!same) this.draw();
  }

  private get object(): SlitObject | undefined {
    return this.spectra?.spectrum && this.spectra.objects[this.spectra.spectrum.object];
  }

  /** The slit positions at the picture's bottom and top. */
  private get rows(): Span {
    const middle = this.object?.slitPosition;
    if (select("slit-rows").value === "near" && middle !== undefined)
      return [middle - NEARBY_ROWS, middle + NEARBY_ROWS];
    const [, bottom, , height] = this.observation?.stackBounds ?? [0, 0, 1, 1];
    return [bottom - 0.5, bottom + height - 0.5];
  }

  private async fetchSpectra(): Promise<void> {
    const id = this.observation?.id ?? "";
    const answer = await insight("GetSpectrum", id, { slitPosition: this.wanted }).catch(messageOf);
    if (id !== this.observation?.id) return;
    this.problem = typeof answer === "string" ? answer : "";
    if (typeof answer !== "string") this.spectra = answer;
    const { slits = [], wavelengthStep = 1, objects = [] } = this.spectra ?? {};
    if (slits.length > 0) {
      const whole: Span = [
        Math.min(...slits.map((slit) => slit.shortest)),
        Math.max(...slits.map((slit) => slit.longest)),
      ];
      this.zoom.setLimits(whole, 16 * wavelengthStep);
    }
    if (document.activeElement !== select("object")) {
      const title = ({ slitPosition, snr }: SlitObject) =>
        `At ${slitPosition.toFixed(1)}, S/N ${significant(snr, 2)}`;
      select("object").replaceChildren(
        ...objects.map((object) => new Option(title(object), String(object.slitPosition))),
      );
      select("object").selectedIndex = this.spectra?.spectrum?.object ?? -1;
    }
    this.draw();
  }

  private draw(): void {
    if (byId("spectrum").hidden) return;
    const spectrum = this.spectra?.spectrum;
    select("quantity").hidden = !spectrum?.flux.length;
    select("object").hidden = !spectrum;
    byId("unplace").hidden = this.placedHere() === undefined;
    const unit = this.chooseCurves();
    const overlay = this.overlay();
    this.graph.draw(this.curves, this.zoom.span, overlay);
    this.labels.show(this.labelled());
    setText(byId("spectrum-unit"), unit);
    setText(byId("spectrum-caption"), this.caption());
    const [low, high] = this.zoom.span.map((wavelength) => wavelength.toFixed(0));
    const lines = overlay.lines.map(([name, wavelength]) => `, ${name} at ${wavelength.toFixed(0)}`).join("");
    byId("spectrum-graph").setAttribute("aria-label", `The spectrum from ${low} to ${high} Å${lines}`);
    this.repaint();
  }

  /** Gives their unit. */
  private chooseCurves(): string {
    const spectrum = this.spectra?.spectrum;
    this.curves = NOTHING;
    if (!spectrum) return "";
    const inFlux = spectrum.flux.length > 0 && select("quantity").value === "flux";
    const errors = (inFlux ? spectrum.fluxError : spectrum.countsError).map(Number);
    const values = (inFlux ? spectrum.flux : spectrum.counts).map(Number);
    const sizes = values
      .filter(Number.isFinite)
      .map(Math.abs)
      .sort((a, b) => a - b);
    const power = inFlux ? Math.floor(Math.log10(sizes[sizes.length >> 1] || 1)) : 0;
    const scaled = (all: number[]) => all.map((value) => value / 10 ** power);
    const width = Number(select("smoothing").value);
    this.curves = {
      wavelength: spectrum.wavelength,
      values: smoothed(scaled(values), width),
      errors: smoothed(scaled(errors), width, true),
      sky: spectrum.sky.map(Number),
    };
    return inFlux ? `1e${power} erg/s/cm²/Å` : "e/s/Å";
  }

  private overlay(): Overlay {
    const stretch = 1 + (input("redshift").valueAsNumber || 0);
    const [low, high] = this.zoom.span;
    const lines = (LINE_LISTS[select("line-list").value] ?? [])
      .map(([name, rest]): Line => [name, rest * stretch])
      .filter(([, wavelength]) => wavelength > low && wavelength < high);
    const ranges: Overlay["ranges"] = this.targets.flatMap(({ range }) =>
      range && this.isShown(range.slitPosition) ? { span: [range.low, range.high], ink: "good" } : [],
    );
    const offered: Span = [input("range-low").valueAsNumber, input("range-high").valueAsNumber];
    if (offered[0] < offered[1]) ranges.push({ span: offered, ink: "accent" });
    return { lines, ranges };
  }

  private caption(): string {
    if (this.problem) return this.problem;
    const frames = count(this.observation?.stacked ?? 0, "frame");
    if (this.placedHere() !== undefined && !this.isShown(this.wanted))
      return `${frames}. Extracting at ${this.wanted?.toFixed(1)}…`;
    return this.object || !this.spectra ? frames : `${frames}. No object yet: click the slit to place one`;
  }

  private async paint(): Promise<void> {
    const { observation, spectra } = this;
    if (!observation?.stackBounds || !spectra) return;
    const column = (wavelength: number) => (wavelength - spectra.firstWavelength) / spectra.wavelengthStep;
    const [low, high] = this.zoom.span;
    const painted = this.picture.draw({
      observation: observation.id,
      revision: observation.stackRevision,
      bounds: observation.stackBounds,
      columns: [column(low), column(high)],
      rows: this.rows,
      smoothing: Number(select("smoothing").value),
    });
    // It is tried again at the next change.
    byId("slit").classList.toggle(
      "outdated",
      await painted.then(
        () => false,
        () => true,
      ),
    );
  }

  /** Those in the picture whose labels have room, with the shown one first. */
  private labelled(): SlitObject[] {
    const LABEL_HEIGHT = 11; // screen pixels
    const [bottom, top] = this.rows;
    const room = (LABEL_HEIGHT * (top - bottom)) / byId("slit").clientHeight;
    const kept: SlitObject[] = [];
    for (const object of this.object ? [this.object, ...(this.spectra?.objects ?? [])] : []) {
      const at = object.slitPosition;
      if (at >= bottom && at <= top && kept.every(({ slitPosition }) => Math.abs(slitPosition - at) >= room))
        kept.push(object);
    }
    return kept;
  }

  private showLabel(label: HTMLElement, object: SlitObject): void {
    const [bottom, top] = this.rows;
    label.style.bottom = `${(100 * (object.slitPosition - bottom)) / (top - bottom)}%`;
    label.className = object === this.object ? "shown" : "";
    setText(label, `${object.slitPosition.toFixed(0)} ▸`);
  }

  private isShown(position?: number): boolean {
    return (
      position === undefined || Math.abs(position - (this.object?.slitPosition ?? Number.NaN)) <= SAME_OBJECT
    );
  }

  /** The place that the observer gave for the chosen object, if any. */
  private placedHere(): number | undefined {
    const here = this.wanted ?? this.object?.slitPosition ?? Number.NaN;
    return this.spectra?.placed.find((position) => Math.abs(position - here) <= SAME_OBJECT);
  }

  private positionAt({ clientY }: MouseEvent): number {
    const box = byId("slit").getBoundingClientRect();
    const [bottom, top] = this.rows;
    return top - ((clientY - box.top) / box.height) * (top - bottom);
  }

  private pick(position: number): void {
    const CLICK_REACH = 5; // screen pixels
    const reach = Math.max(
      SAME_OBJECT,
      (CLICK_REACH * (this.rows[1] - this.rows[0])) / byId("slit").clientHeight,
    );
    const away = ({ slitPosition }: SlitObject) => Math.abs(slitPosition - position);
    const nearest = [...(this.spectra?.objects ?? [])].sort((a, b) => away(a) - away(b))[0];
    if (nearest && away(nearest) <= Math.max(reach, nearest.fwhm ?? 0)) this.choose(nearest.slitPosition);
    else attempt("place an object there", () => this.place(position, false));
  }

  private choose(position?: number): void {
    this.wanted = position;
    this.refresh();
  }

  private async place(position: number | undefined, remove: boolean): Promise<void> {
    if (position === undefined) return;
    await insight("PlaceObject", this.observation?.id ?? "", {
      slitPosition: Number(position.toFixed(1)),
      remove,
    });
    this.choose(remove ? undefined : position);
  }

  private offerRange(from: number, to: number): void {
    input("range-low").value = Math.min(from, to).toFixed(1);
    input("range-high").value = Math.max(from, to).toFixed(1);
    this.draw();
  }

  private async markRange(): Promise<void> {
    const [low, high] = [input("range-low").valueAsNumber, input("range-high").valueAsNumber];
    const slitPosition = this.object?.slitPosition;
    const name = `${low} to ${high} Å${slitPosition === undefined ? "" : ` at ${slitPosition.toFixed(0)}`}`;
    const range = { low, high, slitPosition, bin: input("range-bin").valueAsNumber || 0 };
    const target = { name, goal: input("range-goal").valueAsNumber, range };
    const marked = insight("MarkTarget", this.observation?.id ?? "", target);
    await emptyAfter([input("range-low"), input("range-high")], marked);
    this.draw();
  }

  private readOut(event: MouseEvent): void {
    const onSlit = event.target === byId("slit-picture");
    if (!onSlit && event.target !== byId("spectrum-graph")) return;
    const at = this.zoom.wavelengthAt(event);
    const redshift = input("redshift").valueAsNumber;
    const parts = [`${at.toFixed(1)} Å`];
    if (redshift) parts.push(`${(at / (1 + redshift)).toFixed(1)} Å at rest`);
    const { wavelength, values, errors } = this.curves;
    const i = wavelength.findIndex((sample) => sample + (this.spectra?.wavelengthStep ?? 0) / 2 >= at);
    if (onSlit) parts.push(`slit position ${this.positionAt(event).toFixed(1)}`);
    else if (Number.isFinite(values[i]))
      parts.push(`${significant(values[i])} ± ${significant(errors[i], 2)}`);
    setText(byId("spectrum-readout"), parts.join(" · "));
  }
}
