// The 2-D spectrum, stretched by itself along each axis to fill a canvas.
import { type Bounds, patiently, request } from "../api";
import { SIDE, TILES_A_REQUEST, decode } from "../image/fetching";
import { findLimits, makePalette } from "../image/scale";
import type { Span } from "./graph";

/** The part of the 2-D spectrum that is shown. Pixel centres are at whole numbers. */
export interface Scene {
  observation: string;
  revision: number;
  bounds: Bounds;
  columns: Span;
  rows: Span;
  /** In columns. */
  smoothing: number;
}

const PALETTE = makePalette("linear", "grey", 256);

export class Picture {
  private tiles = new Map<string, Float32Array>();
  private stamp = "";

  constructor(private canvas: HTMLCanvasElement) {}

  clear(): void {
    this.canvas.getContext("2d")?.clearRect(0, 0, this.canvas.width, this.canvas.height);
  }

  async draw(scene: Scene): Promise<void> {
    const [width, height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    if (width === 0 || height === 0) return;
    const [across, up] = [
      (scene.columns[1] - scene.columns[0]) / width,
      (scene.rows[1] - scene.rows[0]) / height,
    ];
    const bin = 2 ** Math.max(0, Math.floor(Math.log2(Math.min(across, up))));
    await this.load(scene, bin);
    const values = new Float32Array(width * height);
    const binned = (place: number) => Math.floor((place + 0.5) / bin);
    // Each screen pixel is the mean of the pixels under it, or a thin line would come and go with the zoom.
    const reach = Math.max(across - bin, scene.smoothing - 1, 0) / 2;
    const first = binned(scene.columns[0] - reach);
    const count = binned(scene.columns[1] + reach) - first + 1;
    for (let y = 0; y < height; ++y) {
      const [top, half] = [scene.rows[1] - (y + 0.5) * up, Math.max(up - bin, 0) / 2];
      const { sums, counts } = this.runningSums(first, count, binned(top - half), binned(top + half));
      for (let x = 0; x < width; ++x) {
        const middle = scene.columns[0] + (x + 0.5) * across;
        const [from, to] = [binned(middle - reach) - first, binned(middle + reach) - first + 1];
        values[y * width + x] = (sums[to] - sums[from]) / (counts[to] - counts[from]);
      }
    }
    this.paint(values, width, height);
  }

  /** Of the binned pixels in these rows, up to each of `count` columns. */
  private runningSums(first: number, count: number, bottom: number, top: number) {
    const [sums, counts] = [new Float64Array(count + 1), new Float64Array(count + 1)];
    for (let y = bottom; y <= top; ++y) {
      let tile: Float32Array | undefined;
      for (let i = 0, x = first; i < count; ++i, ++x) {
        if (i === 0 || x % SIDE === 0)
          tile = this.tiles.get(`${Math.floor(x / SIDE)} ${Math.floor(y / SIDE)}`);
        const value = tile?.[(y & (SIDE - 1)) * SIDE + (x & (SIDE - 1))];
        if (value === undefined || Number.isNaN(value)) continue;
        sums[i + 1] += value;
        ++counts[i + 1];
      }
    }
    for (let i = 0; i < count; ++i) {
      sums[i + 1] += sums[i];
      counts[i + 1] += counts[i];
    }
    return { sums, counts };
  }

  private async load({ observation, revision, bounds, columns, rows }: Scene, bin: number): Promise<void> {
    const stamp = JSON.stringify([observation, revision, bin]);
    if (stamp !== this.stamp) this.tiles.clear();
    this.stamp = stamp;
    const tilesOver = ([low, high]: Span, start: number, size: number) => {
      const [first, last] = [Math.max(low, start), Math.min(high, start + size - 1)].map((place) =>
        Math.floor((place + 0.5) / (SIDE * bin)),
      );
      return Array.from({ length: last - first + 1 }, (_, step) => first + step);
    };
    const missing = tilesOver(columns, bounds[0], bounds[2])
      .flatMap((column) => tilesOver(rows, bounds[1], bounds[3]).map((row) => `${column} ${row}`))
      .filter((place) => !this.tiles.has(place));
    while (missing.length > 0) {
      const places = missing.splice(0, TILES_A_REQUEST);
      const query = { observation, layer: "stack", frame: "", bin, revision, at: places.join(" ") };
      const bytes = await (await request("page/tiles", query, patiently())).arrayBuffer();
      decode(bytes, false).forEach((tile, i) => this.tiles.set(places[i], tile));
    }
  }

  private paint(values: Float32Array, width: number, height: number): void {
    const [low, high] = findLimits([values], "zscale") ?? [0, 1];
    const colours = new Uint32Array(values.length);
    for (let i = 0; i < values.length; ++i) {
      const step = Math.min(255, Math.max(0, (256 * (values[i] - low)) / (high - low)));
      if (!Number.isNaN(step)) colours[i] = PALETTE[Math.floor(step)];
    }
    Object.assign(this.canvas, { width, height });
    this.canvas
      .getContext("2d")
      ?.putImageData(new ImageData(new Uint8ClampedArray(colours.buffer), width), 0, 0);
  }
}
