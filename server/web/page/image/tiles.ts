// A Leaflet layer of tiles that hold pixel values, so that a new stretch needs nothing from the daemon. New
// pixels are painted over the old, and the view never blanks or moves. Zoom 0 is one pixel to a pixel.
import { type Coords, type DoneCallback, GridLayer } from "leaflet";
import type { Position } from "../api";
import { messageOf } from "../dom";
import { coalesced, goFirst } from "../pace";
import { Balances, COLOUR_LAYERS, joinColours } from "./colour";
import { SIDE, type TilePlace, fetchTiles } from "./fetching";
import { FLAG_PALETTE } from "./flags";
import { PlaneTiles } from "./focal_plane";
import { type Limits, findLimits } from "./scale";
import type { Source } from "./source";

export const MIN_ZOOM = -8;
export const MAX_ZOOM = 6;

export interface Look {
  limits: string;
  /** Stands in for the limits that the pixels in view would give. */
  held?: Limits;
  palette: Uint32Array;
}

interface Tile extends TilePlace {
  canvas: HTMLCanvasElement;
  /** Tells Leaflet that it may drop the tiles of the last zoom. */
  ready?: () => void;
  stamp?: string;
  /** One plane, or red, green and blue. */
  values?: Float32Array;
}

const imageOf = (source: Source) =>
  JSON.stringify([source.observation, source.layer.name, source.frame, source.colour, !source.parts]);

export class Tiles extends GridLayer {
  /** What is on the screen, or why nothing is. */
  shown?: Source;
  limits?: Limits;
  failure = "";

  private source?: Source;
  private held = new Map<HTMLElement, Tile>();
  private limitsStamp = "";
  private balances = new Balances();
  private plane = new PlaneTiles();
  private picture = new ImageData(SIDE, SIDE);
  private load = coalesced(() => this.loadStale());

  constructor(
    private look: Look,
    private painted: () => void,
  ) {
    super({
      tileSize: SIDE,
      minZoom: MIN_ZOOM,
      maxZoom: MAX_ZOOM,
      maxNativeZoom: 0,
      keepBuffer: 1,
      updateWhenIdle: false,
    });
    this.on("tileunload", ({ tile }) => this.held.delete(tile));
  }

  show(source: Source): void {
    this.source = source;
    this.load();
  }

  restyle(look: Look): void {
    this.look = look;
    this.limitsStamp = "";
    this.load();
  }

  /** As displayed: binned, and good to two or three digits. */
  valueAt({ x, y }: Position): number | undefined {
    const [across, up] = [x, y].map((part) => Math.floor(part / this.bin()));
    const tile = this.current().find(({ column, row }) => column === across >> 8 && row === up >> 8);
    return tile?.values?.[(up & 255) * SIDE + (across & 255)];
  }

  protected createTile({ x, y, z }: Coords, done: DoneCallback): HTMLElement {
    const canvas = Object.assign(document.createElement("canvas"), { width: SIDE, height: SIDE });
    // Leaflet counts rows downward.
    this.held.set(canvas, {
      canvas,
      bin: 2 ** -z,
      column: x,
      row: -1 - y,
      ready: () => done(undefined, canvas),
    });
    this.load();
    return canvas;
  }

  private bin(): number {
    return 2 ** -(this._tileZoom ?? 0);
  }

  private current(): Tile[] {
    return [...this.held.values()].filter((tile) => tile.bin === this.bin());
  }

  private async loadStale(): Promise<void> {
    const source = this.source;
    if (!source) return;
    const parts = source.parts?.map(({ observation, toPlane }) => [
      observation.stackRevision,
      observation.stackBounds,
      toPlane,
    ]);
    const stamp = [imageOf(source), source.revision, source.bounds, source.caption, this.bin(), parts].join(
      " ",
    );
    const stale = this.current().filter((tile) => tile.stamp !== stamp);
    if (stale.length === 0 && this.limitsStamp === stamp) return;
    const sameImage = this.shown && imageOf(this.shown) === imageOf(source);
    let loaded = new Map<Tile, Float32Array>();
    try {
      loaded = await goFirst(this.fetch(source, stale));
      this.failure = "";
    } catch (error) {
      this.failure = messageOf(error);
      // The last pixels of this image are better than none, but those of another would mislead.
      if (sameImage) return this.painted();
    }
    for (const tile of stale)
      Object.assign(tile, { values: loaded.get(tile), stamp: this.failure ? "" : stamp });
    this.shown = source;
    if (!sameImage) this.limits = undefined;
    // Limits stay put while the view is only panned.
    const rescale = this.limitsStamp !== stamp || !this.limits;
    const inView = () => this.current().flatMap((tile) => tile.values ?? []);
    if (rescale) this.limits = this.look.held ?? findLimits(inView(), this.look.limits);
    this.limitsStamp = stamp;
    for (const tile of rescale ? this.current() : stale) this.paint(tile, source.layer.holdsFlags);
    this.painted();
  }

  private fetch(source: Source, tiles: Tile[]): Promise<Map<Tile, Float32Array>> {
    if (source.parts) return this.plane.fetch(source.parts, tiles);
    return source.colour ? this.fetchColours(source, tiles) : fetchTiles(source, tiles);
  }

  private async fetchColours(source: Source, tiles: Tile[]): Promise<Map<Tile, Float32Array>> {
    const planes = await Promise.all(
      COLOUR_LAYERS.map((name) => fetchTiles({ ...source, layer: { ...source.layer, name } }, tiles)),
    );
    const joined = new Map<Tile, Float32Array>();
    for (const tile of planes[0].keys()) {
      const own = planes.flatMap((plane) => plane.get(tile) ?? []);
      joined.set(tile, joinColours(own, await this.balances.of(source.observation, source.revision)));
    }
    return joined;
  }

  private paint(tile: Tile, flags: boolean): void {
    const colours = new Uint32Array(this.picture.data.buffer).fill(0);
    const palette = flags ? FLAG_PALETTE : this.look.palette;
    const last = palette.length - 1;
    const [low, high] = flags ? [0, last] : (this.limits ?? [0, 1]);
    const gain = last / (high - low);
    const values = tile.values ?? [];
    const shade = (i: number) => {
      const step = (values[i] - low) * gain;
      return palette[step < 0 ? 0 : step > last ? last : step | 0];
    };
    const size = SIDE * SIDE;
    // The exclusive or turns the rows over, since a canvas has its first at the top.
    for (let i = 0; values.length === size && i < size; ++i) {
      if (!Number.isNaN(values[i])) colours[i ^ 0xff00] = shade(i);
    }
    // Each colour takes its own byte of a grey palette.
    for (let i = 0; values.length > size && i < size; ++i) {
      if (Number.isNaN(values[i] + values[size + i] + values[2 * size + i])) continue;
      colours[i ^ 0xff00] = (shade(i) & 0xff) | (shade(size + i) & 0xff00) | (shade(2 * size + i) & ~0xffff);
    }
    tile.canvas.getContext("2d")?.putImageData(this.picture, 0, 0);
    const ready = tile.ready;
    tile.ready = undefined;
    ready?.();
  }
}
