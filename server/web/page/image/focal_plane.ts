// Several detectors' stacks as one picture. It is for looking at: each pixel is the nearest of each stack's.
import { carry, carryBounds, inverse, stretchOf } from "../affine";
import type { Part, Position } from "../api";
import { type Pixels, SIDE, type TilePlace, fetchTiles, overlaps } from "./fetching";

const COARSEST_BIN = 256;

/** The detector whose stack is there. Of several, that whose middle is the nearest. */
export function partAt(parts: Part[], at: Position): Part | undefined {
  const offCentre = ({ observation, toPlane }: Part) => {
    const [left, bottom, width, height] = observation.stackBounds ?? [0, 0, 0, 0];
    const { x, y } = carry(inverse(toPlane), at);
    return Math.max(Math.abs((x + 0.5 - left) / width - 0.5), Math.abs((y + 0.5 - bottom) / height - 0.5));
  };
  return parts.filter((part) => offCentre(part) <= 0.5).sort((a, b) => offCentre(a) - offCentre(b))[0];
}

function pixelsOf({ observation }: Part): Pixels {
  const { id, stackRevision: revision, stackBounds: bounds } = observation;
  return { observation: id, layer: { name: "stack", holdsFlags: false }, frame: "", revision, bounds };
}

/** The tiles of a detector's own stack that lie under one of the plane's. */
function placesUnder({ bin, column, row }: TilePlace, { observation, toPlane }: Part): TilePlace[] {
  const side = SIDE * bin;
  const [x, y, width, height] = carryBounds(inverse(toPlane), [column * side, row * side, side, side]);
  const own = Math.min(COARSEST_BIN, 2 ** Math.max(0, Math.round(Math.log2(bin / stretchOf(toPlane)))));
  const index = (pixel: number) => Math.floor(pixel / (SIDE * own));
  const places: TilePlace[] = [];
  for (let up = index(y); up <= index(y + height - 1); ++up) {
    for (let across = index(x); across <= index(x + width - 1); ++across)
      places.push({ bin: own, column: across, row: up });
  }
  return places.filter((place) => observation.stackBounds && overlaps(place, observation.stackBounds));
}

/** The mean of the stacks that have a value, in one tile of the plane. */
class Blend {
  private sums = new Float32Array(SIDE * SIDE);
  private counts = new Uint8Array(SIDE * SIDE);

  constructor(private tile: TilePlace) {}

  add({ toPlane }: Part, place: TilePlace, values: Float32Array): void {
    const { bin, column, row } = this.tile;
    const toPart = inverse(toPlane);
    const first = carry(toPart, { x: (column * SIDE + 0.5) * bin - 0.5, y: (row * SIDE + 0.5) * bin - 0.5 });
    const [left, bottom] = [
      (first.x + 0.5) / place.bin - place.column * SIDE,
      (first.y + 0.5) / place.bin - place.row * SIDE,
    ];
    const [xx, xy, , yx, yy] = toPart.map((part) => (part * bin) / place.bin);
    for (let y = 0, i = 0; y < SIDE; ++y) {
      for (let x = 0; x < SIDE; ++x, ++i) {
        const u = left + xx * x + xy * y;
        const v = bottom + yx * x + yy * y;
        if (u < 0 || v < 0 || u >= SIDE || v >= SIDE) continue;
        const value = values[(v | 0) * SIDE + (u | 0)];
        if (Number.isNaN(value)) continue;
        this.sums[i] += value;
        ++this.counts[i];
      }
    }
  }

  mean(): Float32Array {
    return this.sums.map((sum, i) => sum / this.counts[i]);
  }
}

export class PlaneTiles {
  /** The detectors' own tiles behind the last answer, so that one detector's frame fetches only its own. */
  private kept = new Map<string, Float32Array>();

  async fetch<Tile extends TilePlace>(parts: Part[], tiles: Tile[]): Promise<Map<Tile, Float32Array>> {
    if (tiles.length === 0) return new Map();
    const fetched = await Promise.all(parts.map((part) => this.fetchPart(part, tiles)));
    this.kept = new Map(fetched.flat());
    const blended = new Map<Tile, Float32Array>();
    for (const tile of tiles) {
      let blend: Blend | undefined;
      for (const part of parts) {
        for (const place of placesUnder(tile, part)) {
          const values = this.kept.get(keyOf(part, place));
          blend ??= new Blend(tile);
          if (values) blend.add(part, place, values);
        }
      }
      if (blend) blended.set(tile, blend.mean());
    }
    return blended;
  }

  private async fetchPart(part: Part, tiles: TilePlace[]): Promise<[string, Float32Array][]> {
    const wanted = new Map(
      tiles.flatMap((tile) => placesUnder(tile, part)).map((place) => [keyOf(part, place), place]),
    );
    const missing = [...wanted].flatMap(([key, place]) => (this.kept.has(key) ? [] : place));
    const loaded = await fetchTiles(pixelsOf(part), missing);
    return [...wanted].flatMap(([key, place]) => {
      const values = loaded.get(place) ?? this.kept.get(key);
      return values ? [[key, values]] : [];
    });
  }
}

function keyOf({ observation }: Part, { bin, column, row }: TilePlace): string {
  return [observation.id, observation.stackRevision, observation.stackBounds, bin, column, row].join(" ");
}
