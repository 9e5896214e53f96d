// Tiles of pixel values, as the daemon sends them.
import { type Bounds, patiently, request } from "../api";

export const SIDE = 256;
export const TILES_A_REQUEST = 32;

export interface TilePlace {
  bin: number;
  column: number;
  row: number;
}

/** One layer of one observation. */
export interface Pixels {
  observation: string;
  layer: { name: string; holdsFlags: boolean };
  /** When set, that frame in stack coordinates. */
  frame: string;
  revision: number;
  bounds: Bounds | null;
}

export function overlaps({ bin, column, row }: TilePlace, [x, y, width, height]: Bounds): boolean {
  const side = SIDE * bin;
  return (
    (column + 1) * side > x && column * side < x + width && (row + 1) * side > y && row * side < y + height
  );
}

/** Reads tiles in the format of ../../tiles.h. */
export function decode(bytes: ArrayBuffer, flags: boolean): Float32Array[] {
  const tiles: Float32Array[] = [];
  const bits = new Uint32Array(1);
  const difference = new Float32Array(bits.buffer);
  for (let start = 0; start < bytes.byteLength; ) {
    const level = new DataView(bytes).getFloat32(start, true);
    const [left, bottom, width, height] = new Uint16Array(bytes, start + 4, 4);
    const words = new Uint16Array(bytes, start + 12, width * height);
    const values = new Float32Array(SIDE * SIDE).fill(Number.NaN);
    for (let y = 0, i = 0; y < height; ++y) {
      for (let x = 0; x < width; ++x, ++i) {
        bits[0] = words[i] << 16;
        values[(bottom + y) * SIDE + left + x] = flags ? words[i] : difference[0] + level;
      }
    }
    tiles.push(values);
    start += 12 + words.byteLength;
  }
  return tiles;
}

/** The tiles have one bin. Those outside the bounds get no values. */
export async function fetchTiles<Tile extends TilePlace>(
  source: Pixels,
  tiles: Tile[],
): Promise<Map<Tile, Float32Array>> {
  const { observation, layer, frame, revision, bounds } = source;
  const query = { observation, layer: layer.name, frame, revision };
  const wanted = tiles.filter((tile) => bounds && overlaps(tile, bounds));
  const loaded = new Map<Tile, Float32Array>();
  while (wanted.length > 0) {
    const batch = wanted.splice(0, TILES_A_REQUEST);
    const at = batch.map(({ column, row }) => `${column} ${row}`).join(" ");
    const bytes = await (
      await request("page/tiles", { ...query, bin: batch[0].bin, at }, patiently())
    ).arrayBuffer();
    decode(bytes, source.layer.holdsFlags).forEach((values, index) => loaded.set(batch[index], values));
  }
  return loaded;
}
