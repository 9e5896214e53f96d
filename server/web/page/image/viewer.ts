// The image, its controls and the readout under it.
import type { LeafletKeyboardEvent, LeafletMouseEvent } from "leaflet";
import { type Layer, type Pixel, type Position, patiently, redrawsFrames, request } from "../api";
import { attempt, byId, isPressed, make, onToggle, setText } from "../dom";
import { count, significant, skyText } from "../format";
import { coalesced } from "../pace";
import type { Shown } from "../session";
import { FLAGS, flagNames } from "./flags";
import { type Ring, Rings, createMap, fit, showCompass, toPosition } from "./map";
import { makePalette } from "./scale";
import { type Look, type Source, Tiles } from "./tiles";

const BLINK_MS = 600;
/** How far from a star a click may fall, in screen pixels. */
const CLICK_REACH = 10;
/** Stands in for the layers of a kind that has none. */
const NO_LAYER: Layer = { name: "", title: "Image", unit: "", ofStack: true, holdsFlags: false };

const select = (id: string) => byId<HTMLSelectElement>(id);

function chosenLook(): Look {
  const palette = makePalette(select("stretch").value, select("colours").value);
  return { limits: select("limits").value, hold: isPressed(byId("hold")), palette };
}

export class Viewer {
  private map = createMap(byId("map"));
  private base = new Tiles(chosenLook(), () => this.describe()).addTo(this.map);
  private partner = new Tiles(chosenLook(), () => this.describe());
  private front = this.base;
  private blinkTimer = 0;
  private rings = new Rings(this.map);
  private ringsByOwner = new Map<object, Ring[]>();
  private shown?: Shown;
  private source?: Source;
  private chosenFrame = "";
  private fitted = "";
  private cursor?: Position;
  private updateReadout = coalesced(
    () => this.readOut(),
    () => 50,
  );

  /** `picked` gets a place in the stack, and how many pixels from it the object may be. */
  constructor(private picked: (position: Position, reach: number) => void) {
    select("layer").onchange = () => this.refresh();
    for (const id of ["limits", "stretch", "colours"]) select(id).onchange = () => this.restyle();
    onToggle(byId("hold"), () => this.restyle());
    onToggle(byId("blink"), (on) => this.blink(on));
    byId("fit").onclick = () => this.source?.bounds && fit(this.map, this.source.bounds);
    this.map.on("mousemove click", (event) => this.point(toPosition((event as LeafletMouseEvent).latlng)));
    this.map.on("click", (event: LeafletMouseEvent) => this.pick(toPosition(event.latlng)));
    this.map.on("keydown", (event) => this.press((event as LeafletKeyboardEvent).originalEvent));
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
    this.restyle();
  }

  show(shown: Shown): void {
    if (shown.observation.id !== this.shown?.observation.id) this.chosenFrame = "";
    const offered = ({ kind, observation }: Shown) =>
      kind.layers.filter(({ ofSearch }) => !ofSearch || observation.searchRevision > 0);
    const isSameKind = shown.kind.name === this.shown?.kind.name;
    if (!this.shown || !isSameKind || offered(shown).length !== offered(this.shown).length) {
      const before = isSameKind && select("layer").value;
      const options = offered(shown).map(
        ({ name, title }) => new Option(title, name, false, name === before),
      );
      select("layer").replaceChildren(
        ...options,
        ...(redrawsFrames(shown.kind) ? [new Option("Chosen frame", "chosen")] : []),
      );
      if (this.blinkTimer) byId("blink").click();
      byId("blink").hidden = !redrawsFrames(shown.kind);
    }
    this.shown = shown;
    this.refresh();
  }

  /** An empty id goes back to the stack. */
  showFrame(id: string): void {
    this.chosenFrame = id;
    if (!this.blinkTimer) select("layer").value = id ? "chosen" : "stack";
    this.refresh();
  }

  setRings(owner: object, rings: Ring[]): void {
    this.ringsByOwner.set(owner, rings);
    this.drawRings();
  }

  private drawRings(): void {
    this.rings.show(this.source?.layer.ofStack ? [...this.ringsByOwner.values()].flat() : []);
  }

  private sourceOf(choice: string, { observation, kind, frames }: Shown): Source {
    const { id, stackBounds, frameBounds, stacked } = observation;
    const layer = kind.layers.find(({ name }) => name === choice) ?? kind.layers[0] ?? NO_LAYER;
    if (choice === "chosen") {
      const frame = frames.findLast((frame) =>
        this.chosenFrame ? frame.id === this.chosenFrame : frame.outcome === "stacked",
      );
      const caption = `Frame ${frame?.name ?? "–"}`;
      const bounds = frame ? stackBounds : null;
      return {
        observation: id,
        layer,
        frame: frame?.id ?? "",
        revision: observation.generation,
        bounds,
        caption,
      };
    }
    const latest = frames.findLast(({ outcome }) => outcome !== "failed" && outcome !== "pending");
    const [changed, withPixels] = layer.ofSearch
      ? [observation.searchRevision, observation.hasDifference]
      : [observation.stackRevision, true];
    const [revision, bounds, subject] = layer.ofStack
      ? [changed, withPixels ? stackBounds : null, count(stacked, "frame")]
      : [observation.frameRevision, frameBounds, latest?.name ?? "–"];
    // The other colour maps show the grey image, so that the red one still spares the eyes.
    const colour = observation.colour && layer.name === "stack" && select("colours").value === "grey";
    const caption = `${layer.title}: ${subject}`;
    return { observation: id, layer, frame: "", revision, bounds, caption, colour };
  }

  private refresh(): void {
    if (!this.shown) return;
    const { observation } = this.shown;
    if (this.blinkTimer && select("layer").value !== "stack") byId("blink").click();
    this.source = this.sourceOf(select("layer").value, this.shown);
    const hasColour = observation.colour && this.source.layer.name === "stack";
    setText(select("colours").options[0], hasColour ? "Colour" : "Grey");
    if (this.source.bounds && this.fitted !== observation.id) {
      this.fitted = observation.id;
      fit(this.map, this.source.bounds);
    }
    this.base.show(this.source);
    if (this.blinkTimer) this.partner.show(this.sourceOf("chosen", this.shown));
    showCompass(this.source.layer.ofStack ? observation.stackCompass : observation.frameCompass);
    this.drawRings();
  }

  private restyle(): void {
    const look = chosenLook();
    this.refresh();
    this.base.restyle(look);
    this.partner.restyle(look);
    const bar = byId<HTMLCanvasElement>("colour-bar");
    const colours = makePalette(select("stretch").value, select("colours").value, bar.width);
    bar.getContext("2d")?.putImageData(new ImageData(new Uint8ClampedArray(colours.buffer), bar.width), 0, 0);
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
      select("layer").value = "stack";
      this.partner.addTo(this.map);
      this.refresh();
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
    const digits = limits
      ? Math.min(7, 3 + Math.max(0, Math.floor(Math.log10(Math.abs(limits[1]) / (limits[1] - limits[0])))))
      : 3;
    setText(byId("low"), significant(limits?.[0], digits));
    setText(byId("high"), significant(limits?.[1], digits));
    if (!this.blinkTimer) this.updateReadout();
  }

  private press(key: KeyboardEvent): void {
    if (key.ctrlKey || key.metaKey || key.altKey || key.target !== byId("map")) return;
    if (key.key === "Enter") this.pick(toPosition(this.map.getCenter()));
    if (key.key === "b" && !byId("blink").hidden) byId("blink").click();
    if (key.key === "f") byId("fit").click();
  }

  private point(position: Position): void {
    this.cursor = { x: Math.round(position.x), y: Math.round(position.y) };
    byId("readout").setAttribute("aria-busy", "true");
    this.updateReadout();
  }

  private async fetchPixel({ observation, layer }: Source, { x, y }: Position): Promise<Pixel> {
    const query = { observation, layer: layer.name, x: Math.round(x), y: Math.round(y) };
    return (await request("page/pixel", query, patiently())).json();
  }

  private pick(position: Position): void {
    const source = this.source;
    const reach = Math.min(100, Math.max(2, CLICK_REACH / 2 ** this.map.getZoom()));
    if (!source) return;
    attempt("measure there", async () => {
      const inStack = source.layer.ofStack ? position : (await this.fetchPixel(source, position)).position;
      if (!inStack) throw new Error("this frame has no place in the stack");
      this.picked(inStack, reach);
    });
  }

  private async readOut(): Promise<void> {
    const { source, cursor } = this;
    if (!source || !cursor) return;
    const pixel = await this.fetchPixel(source, cursor).catch(() => undefined);
    const parts = [`x ${cursor.x} y ${cursor.y}`];
    if (source.frame) {
      const value = this.base.valueAt(cursor);
      if (Number.isFinite(value)) parts.push(`about ${significant(value)} ADU/s`);
    } else if (pixel) {
      if (pixel.value !== null && !source.layer.holdsFlags)
        parts.push(`${significant(pixel.value, 6)} ${source.layer.unit}`);
      parts.push(...(pixel.colours ?? []).map((value, k) => `${"RGB"[k]} ${significant(value, 4)}`));
      parts.push(...flagNames(pixel.flags ?? 1));
    }
    if (pixel?.sky) parts.push(skyText(pixel.sky));
    setText(byId("readout"), parts.join(" · "));
    byId("readout").setAttribute(
      "aria-busy",
      String(cursor !== this.cursor || source.layer.name !== this.source?.layer.name),
    );
  }
}
