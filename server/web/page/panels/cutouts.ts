// Tonight's picture, the template's and their difference, side by side.
import type { Inspection } from "../api";
import { byId } from "../dom";
import { type Limits, findLimits, makePalette } from "../image/scale";

function paint(canvas: HTMLCanvasElement, side: number, values: Float32Array, [low, high]: Limits): void {
  const palette = makePalette("linear", byId<HTMLSelectElement>("colours").value, 256);
  const colours = new Uint32Array(side * side);
  values.forEach((value, k) => {
    const step = Math.round(Math.min(1, Math.max(0, (value - low) / (high - low))) * (palette.length - 1));
    // The first row is the lowest, as in the image.
    if (!Number.isNaN(value)) colours[(side - 1 - Math.floor(k / side)) * side + (k % side)] = palette[step];
  });
  canvas.width = canvas.height = side;
  canvas.getContext("2d")?.putImageData(new ImageData(new Uint8ClampedArray(colours.buffer), side), 0, 0);
}

/** The first two share their limits, so that the eye can compare them. The difference has 0 in the middle. */
export function drawCutouts(cutouts: Inspection["cutouts"]): void {
  const [science, reference, difference] = (["science", "reference", "difference"] as const).map((name) =>
    Float32Array.from(cutouts?.[name] ?? [], Number),
  );
  const side = cutouts?.side ?? 1;
  // The middle sets the limits, or a bright neighbour would hide a faint candidate.
  const middle = (values: Float32Array) => values[values.length >> 1] || 0;
  const [low, high] = findLimits([science], "zscale") ?? [0, 1];
  const shared: Limits = [low, Math.max(high, middle(science), middle(reference))];
  const reach = Math.max(
    ...[...(findLimits([difference], "zscale") ?? [1]), middle(difference)].map(Math.abs),
  );
  paint(byId("cutout-science"), side, science, shared);
  paint(byId("cutout-reference"), side, reference, shared);
  paint(byId("cutout-difference"), side, difference, [-reach, reach]);
}
