import type { Affine, Bounds, Position } from "./api";

export const IDENTITY: Affine = [1, 0, 0, 0, 1, 0];

export function carry([a, b, c, d, e, f]: Affine, { x, y }: Position): Position {
  return { x: a * x + b * y + c, y: d * x + e * y + f };
}

export function inverse([a, b, c, d, e, f]: Affine): Affine {
  const determinant = a * e - b * d;
  return [e, -b, b * f - e * c, -d, a, d * c - a * f].map((part) => part / determinant) as Affine;
}

/** The factor on lengths. */
export const stretchOf = ([a, b, , d, e]: Affine) => Math.sqrt(Math.abs(a * e - b * d));

/** The outer corners of those pixels, anticlockwise from the lower left. */
export function corners([x, y, width, height]: Bounds): Position[] {
  const [left, right, bottom, top] = [x, x + width, y, y + height].map((edge) => edge - 0.5);
  return [left, right, right, left].map((across, k) => ({ x: across, y: k < 2 ? bottom : top }));
}

/** The whole pixels that hold the points. */
export function boundsAround(points: Position[]): Bounds {
  const [x, y] = (["x", "y"] as const).map((axis) => {
    const along = points.map((point) => point[axis] + 0.5);
    return [Math.floor(Math.min(...along)), Math.ceil(Math.max(...along))];
  });
  return [x[0], y[0], x[1] - x[0], y[1] - y[0]];
}

export const carryBounds = (map: Affine, bounds: Bounds) =>
  boundsAround(corners(bounds).map((corner) => carry(map, corner)));
