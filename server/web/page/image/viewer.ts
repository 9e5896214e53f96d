// The image, its layers and the readout under it.
import type { LeafletKeyboardEvent, LeafletMouseEvent } from "leaflet";
import { carry, inverse, stretchOf } from "../affine";
import { type Part, type Pixel, type Position, patiently, redrawsFrames, request } from "../api";
import { attempt, byId, make, onToggle, setText } from "../dom";
import { significant, skyText } from "../format";
import { coalesced } from "../pace";
import type { Shown } from "../session";
import { FLAGS, flagNames } from "./flags";
import { partAt } from "./focal_plane";
import { LookControls } from "./look";
import { type Ring, Rings, createMap, fit, showCompass, showRuler, toMap, toPosition } from "./map";
import { Overlay } from "./overlay";
import { CHOSEN_FRAME, FOCAL_PLANE, type Source, choicesOf, sourceOf } from "./source";
import { Tiles } from "./tiles";

const BLINK_MS = 600;
/** How far from a star a click may fall, in screen pixels. */
const CLICK_REACH = 10;

const select = (id: string) => byId<HTMLSelectElement>(id);

/** A place in an observation's stack, and how many of its pixels from there the object may be. */
export interface Pick {
  observationId: string;
  position: Position;
  reach: number;
}

interface Listeners {
  picked(pick: Pick): void;
  wholePlane(shown: boolean): void;
}

export class Viewer {
  private map = createMap(byId("map"));
  private controls = new LookControls(() => this.restyle());
  private base = new Tiles(this.controls.look, () => this.describe()).addTo(this.map);
  private partner = new Tiles(this.controls.look, () => this.describe());
  private front = this.base;
  private blinkTimer = 0;
  private rings = new Rings(this.map);
  private ringsByOwner = new Map<object, Ring[]>();
  private overlay = new Overlay(this.map);
  private shown?: Shown;
  private source?: Source;
  /** The layer that the observer asked for, which not every observation has. */
  private wanted = "";
  private choices = "";
  private chosenFrame = "";
  private fitted = "";
  private cursor?: Position;
  private updateReadout = coalesced(
    () => this.readOut(),
    () => 50,
  );

  constructor(private listeners: Listeners) {
    select("layer").onchange = () => this.choose(select("layer").value);
    onToggle(byId("blink"), (on) => this.blink(on));
    byId("fit").onclick = () => this.source?.bounds && fit(this.map, this.source.bounds);
    this.map.on("mousemove click", (event) => this.point(toPosition((event as LeafletMouseEvent).latlng)));
    this.map.on("click", (event: LeafletMouseEvent) => this.pick(toPosition(event.latlng)));
    this.map.on("keydown", (event) => this.press((event as LeafletKeyboardEvent).originalEvent));
    this.map.on("zoomend resize", () => showRuler(this.map, this.source?.scale ?? null));
    this.map.on(
      "moveend",
      () => byId("map").matches(".by-keyboard:focus") && this.point(toPosition(this.map.getCenter())),
    );
    // Leaflet focuses the map on a click as well, which :focus-visible would take for the keyboard.
    for (const type of ["keydown", "pointerdown"]) {
      addEventListener(type, () => byId("map").classList.toggle("by-keyboard", type === "keydown"), true);
    }
    for (const { name, colour } of FLAGS) {
      const swatch = make("i", "swatch");
      swatch.style.background = `rgb(${colour})`;
      byId("flag-key").append(make("span", "", swatch, name));
    }
  }

  show(shown: Shown): void {
    if (shown.observation.id !== this.shown?.observation.id) this.chosenFrame = "";
    if (shown.kind.name !== this.shown?.kind.name) {
      this.wanted = "";
      if (this.blinkTimer) byId("blink").click();
      byId("blink").hidden = !redrawsFrames(shown.kind);
    }
    this.shown = shown;
    this.refresh();
  }

  /** An empty id goes back to the stack. */
  showFrame(id: string): void {
    this.chosenFrame = id;
    this.choose(id && !this.blinkTimer ? CHOSEN_FRAME : "stack");
  }

  setRings(owner: object, rings: Ring[]): void {
    this.ringsByOwner.set(owner, rings);
    this.drawRings();
  }

  private drawRings(): void {
    const toStack = this.source?.layer.ofStack && this.source.toStack;
    const rings = [...this.ringsByOwner.values()].flat();
    this.rings.show(
      toStack ? rings.map((ring) => ({ ...ring, position: carry(inverse(toStack), ring.position) })) : [],
    );
  }

  /** Keeps the same sky in view, though a frame's pixels are not the stack's. */
  private choose(layer: string): void {
    const [before, fitted] = [this.source?.toStack, this.fitted];
    this.wanted = layer;
    this.refresh();
    const after = this.source?.toStack;
    if (!before || !after || `${before}` === `${after}` || fitted !== this.fitted) return;
    const centre = carry(inverse(after), carry(before, toPosition(this.map.getCenter())));
    const octaves = Math.log2(stretchOf(after) / stretchOf(before));
    this.map.setView(toMap(centre), this.map.getZoom() + (Math.abs(octaves) < 0.01 ? 0 : octaves), {
      animate: false,
    });
  }

  /** Fills the list of layers, and gives the one to show. */
  private offerLayers(shown: Shown): string {
    const choices = choicesOf(shown);
    if (`${choices}` !== this.choices)
      select("layer").replaceChildren(...choices.map(([value, title]) => new Option(title, value)));
    this.choices = `${choices}`;
    const usual = shown.plane?.onSky ? FOCAL_PLANE : (shown.kind.layers[0]?.name ?? "");
    const layer = choices.some(([value]) => value === this.wanted) ? this.wanted : usual;
    if (select("layer").value !== layer) select("layer").value = layer;
    return layer;
  }

  /** The stacks that the image shows, each with the way to the image's pixels. */
  private parts(): Part[] {
    const { source, shown } = this;
    if (source?.parts) return source.parts;
    return source?.toStack && shown
      ? [{ observation: shown.observation, toPlane: inverse(source.toStack) }]
      : [];
  }

  private refresh(): void {
    if (!this.shown) return;
    const { observation } = this.shown;
    const layer = this.offerLayers(this.shown);
    if (this.blinkTimer && layer !== "stack") byId("blink").click();
    const source = sourceOf(layer, this.shown, this.chosenFrame);
    const hasColour = observation.colour && layer === "stack";
    setText(select("colours").options[0], hasColour ? "Colour" : "Grey");
    // The other colour maps show the grey image, so that the red one still spares the eyes.
    source.colour = hasColour && select("colours").value === "grey";
    this.source = source;
    const present = source.parts?.filter((part) => part.observation.stackBounds).length;
    const view = `${source.observation} ${present} ${source.parts && this.shown.plane?.onSky}`;
    if (source.bounds && this.fitted !== view) {
      this.fitted = view;
      fit(this.map, source.bounds);
    }
    this.base.show(source);
    if (this.blinkTimer) this.partner.show(sourceOf(CHOSEN_FRAME, this.shown, this.chosenFrame));
    showCompass(source.compass);
    showRuler(this.map, source.scale);
    this.drawRings();
    this.overlay.show(this.parts(), observation.id);
    this.listeners.wholePlane(source.parts !== undefined);
  }

  private restyle(): void {
    this.refresh();
    for (const tiles of [this.base, this.partner]) tiles.restyle(this.controls.look);
  }

  private blink(on: boolean): void {
    const bring = (front: Tiles) => {
      this.front = front;
      for (const tiles of [this.base, this.partner]) tiles.setOpacity(tiles === front ? 1 : 0);
      this.describe();
    };
    clearInterval(this.blinkTimer);
    this.blinkTimer = on
      ? setInterval(() => bring(this.front === this.base ? this.partner : this.base), BLINK_MS)
      : 0;
    bring(this.base);
    if (on) {
      this.partner.addTo(this.map);
      this.choose("stack");
    } else {
      this.partner.remove();
    }
  }

  /** Says what is on the screen. */
  private describe(): void {
    const { shown: source, limits, failure } = this.front;
    if (!source) return;
    const problem = source.bounds ? failure : "no pixels yet";
    setText(byId("caption"), problem ? `${source.caption} (${problem})` : source.caption);
    byId("scale").hidden = source.layer.holdsFlags;
    byId("flag-key").hidden = !source.layer.holdsFlags;
    this.controls.show(limits);
    this.updateReadout();
  }

  private press(key: KeyboardEvent): void {
    if (key.ctrlKey || key.metaKey || key.altKey || key.target !== byId("map")) return;
    if (key.key === "Enter") this.pick(toPosition(this.map.getCenter()));
    if (key.key === "b" && !byId("blink").hidden) byId("blink").click();
    if (key.key === "f") byId("fit").click();
  }

  private point(position: Position): void {
    this.cursor = wholePixel(position);
    byId("readout").setAttribute("aria-busy", "true");
    this.updateReadout();
  }

  private get reach(): number {
    return Math.min(100, Math.max(2, CLICK_REACH / 2 ** this.map.getZoom()));
  }

  private pick(at: Position): void {
    const { source, reach } = this;
    if (!source) return;
    attempt("measure there", async () => {
      const { observationId, detector, daemon, position } = locate(source, at);
      if (!observationId) throw new Error("no detector has seen this place");
      if (daemon) throw new Error(`${detector} is on ${daemon}, whose page is linked under the image`);
      const inStack = source.layer.ofStack ? position : (await fetchPixel(source, at)).position;
      if (!inStack) throw new Error("this part of the frame has no place in the stack");
      this.listeners.picked({ observationId, position: inStack, reach });
    });
  }

  private async readOut(): Promise<void> {
    const { cursor, front } = this;
    const source = front === this.base ? this.source : front.shown;
    if (!source || !cursor) return;
    const { detector, observationId, position } = locate(source, cursor);
    const pixel = observationId ? await fetchPixel(source, cursor).catch(() => undefined) : undefined;
    const { x, y } = pixel?.inFile ?? wholePixel(position);
    const parts = [observationId ? `x ${x} y ${y}` : "No detector", detector];
    if (source.frame) {
      const value = front.valueAt(cursor);
      if (Number.isFinite(value)) parts.push(`about ${significant(value)} ADU/s`);
    } else if (pixel) {
      if (pixel.value !== null && !source.layer.holdsFlags)
        parts.push(`${significant(pixel.value, 6)} ${source.layer.unit}`);
      parts.push(...(pixel.colours ?? []).map((value, k) => `${"RGB"[k]} ${significant(value, 4)}`));
      parts.push(...flagNames(pixel.flags ?? 1));
    }
    const part = this.parts().find(({ observation }) => observation.id === observationId);
    if (part && pixel?.position) parts.push(...this.overlay.describe(part, pixel.position, this.reach));
    if (pixel?.sky) parts.push(skyText(pixel.sky));
    setText(byId("readout"), parts.filter(Boolean).join(" · "));
    byId("readout").setAttribute(
      "aria-busy",
      String(cursor !== this.cursor || source.layer.name !== this.source?.layer.name),
    );
  }
}

const wholePixel = ({ x, y }: Position) => ({ x: Math.round(x), y: Math.round(y) });

/** Whose pixel is at a place of the image. Between a focal plane's detectors, the id is empty. */
function locate(
  source: Source,
  at: Position,
): { observationId: string; detector: string; daemon?: string; position: Position } {
  const part = source.parts && partAt(source.parts, at);
  if (!part) return { observationId: source.parts ? "" : source.observation, detector: "", position: at };
  const { id: observationId, detector, daemon } = part.observation;
  return { observationId, detector, daemon, position: carry(inverse(part.toPlane), at) };
}

async function fetchPixel(source: Source, at: Position): Promise<Pixel> {
  const { observationId, position } = locate(source, at);
  const query = { observation: observationId, layer: source.layer.name, ...wholePixel(position) };
  return (await request("page/pixel", query, patiently())).json();
}
