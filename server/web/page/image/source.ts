// What the viewer shows for each choice in its list of layers.
import { IDENTITY, boundsAround, carry, corners, inverse, stretchOf } from "../affine";
import {
  type Affine,
  type Compass,
  type FocalPlane,
  type Layer,
  type Measured,
  type Part,
  redrawsFrames,
} from "../api";
import { count } from "../format";
import type { Shown } from "../session";
import type { Pixels } from "./fetching";

/** The choices that are no layer of the daemon's. */
export const CHOSEN_FRAME = "chosen";
export const FOCAL_PLANE = "plane";

/** Stands in for the layers of a kind that has none. */
const NO_LAYER: Layer = { name: "", title: "Image", unit: "", ofStack: true, holdsFlags: false };

export interface Source extends Pixels {
  layer: Layer;
  caption: string;
  /** From its pixels to the shown observation's stack coordinates. */
  toStack: Affine | null;
  compass: Compass | null;
  /** Arcseconds in one of its pixels. */
  scale: Measured;
  /** Shows the stack's red, green and blue in place of the layer. */
  colour?: boolean;
  /** Shows these detectors' stacks in place of the layer. */
  parts?: Part[];
}

/** A finished observation's stack is made again for the page, and no longer grows. */
const titleOf = ({ title }: Layer, { observation }: Shown) =>
  observation.state === "finished" ? title.replace(/^Live (.)/, (_, first) => first.toUpperCase()) : title;

/** The value and the title of each. */
export function choicesOf(shown: Shown): [string, string][] {
  const offered = shown.kind.layers.filter(
    ({ ofSearch }) => !ofSearch || shown.observation.searchRevision > 0,
  );
  const choices = offered.map((layer): [string, string] => [layer.name, titleOf(layer, shown)]);
  if (redrawsFrames(shown.kind)) choices.push([CHOSEN_FRAME, "Chosen frame"]);
  if (shown.plane) choices.unshift([FOCAL_PLANE, "Focal plane"]);
  return choices;
}

function layerSource(name: string, shown: Shown): Source {
  const { observation, kind, frames } = shown;
  const layer = kind.layers.find((layer) => layer.name === name) ?? kind.layers[0] ?? NO_LAYER;
  const common = { observation: observation.id, layer, frame: "" };
  if (layer.ofStack) {
    const { stackBounds, stackCompass: compass, scale, stacked } = observation;
    const revision = layer.ofSearch ? observation.searchRevision : observation.stackRevision;
    const bounds = layer.ofSearch && !observation.hasDifference ? null : stackBounds;
    const caption = `${titleOf(layer, shown)}: ${count(stacked, "frame")}`;
    return { ...common, revision, bounds, compass, scale, caption, toStack: IDENTITY };
  }
  const { frameRevision: revision, frameCompass: compass, frameToStack: toStack } = observation;
  const bounds = layer.name === "raw" ? observation.rawBounds : observation.frameBounds;
  const latest = frames.findLast(({ outcome }) => outcome !== "failed" && outcome !== "pending");
  const scale = toStack && observation.scale && observation.scale * stretchOf(toStack);
  return {
    ...common,
    revision,
    bounds,
    compass,
    scale,
    toStack,
    caption: `${layer.title}: ${latest?.name ?? "–"}`,
  };
}

/** An empty id means the last stacked frame. */
function frameSource(id: string, shown: Shown): Source {
  const frame = shown.frames.findLast((frame) => (id ? frame.id === id : frame.outcome === "stacked"));
  return {
    ...layerSource("stack", shown),
    frame: frame?.id ?? "",
    revision: shown.observation.generation,
    bounds: frame ? shown.observation.stackBounds : null,
    caption: `Frame ${frame?.name ?? "–"}`,
  };
}

function planeCaption({ parts, onSky, unplaced }: FocalPlane): string {
  const stacked = parts.map(({ observation }) => observation.stacked);
  const [least, most] = [Math.min(...stacked), Math.max(...stacked)];
  const facts = [
    count(parts.length, "detector"),
    `${least < most ? `${least} to ` : ""}${count(most, "frame")}`,
  ];
  if (!onSky) facts.push("side by side, for want of sky coordinates");
  if (unplaced > 0) facts.push(`${unplaced} left out, for want of sky coordinates`);
  return `Focal plane: ${facts.join(", ")}`;
}

function planeSource(plane: FocalPlane, shown: Shown): Source {
  const { parts, onSky } = plane;
  const first = parts[0].observation;
  const own = parts.find(({ observation }) => observation.id === shown.observation.id);
  const outline = parts.flatMap(({ observation: { stackBounds }, toPlane }) =>
    stackBounds ? corners(stackBounds).map((corner) => carry(toPlane, corner)) : [],
  );
  return {
    ...layerSource("stack", shown),
    observation: first.id,
    revision: 0,
    parts,
    bounds: outline.length > 0 ? boundsAround(outline) : null,
    caption: planeCaption(plane),
    toStack: own ? inverse(own.toPlane) : null,
    compass: onSky ? first.stackCompass : null,
    scale: onSky ? first.scale : null,
  };
}

export function sourceOf(choice: string, shown: Shown, chosenFrame: string): Source {
  if (choice === FOCAL_PLANE && shown.plane) return planeSource(shown.plane, shown);
  return choice === CHOSEN_FRAME ? frameSource(chosenFrame, shown) : layerSource(choice, shown);
}
