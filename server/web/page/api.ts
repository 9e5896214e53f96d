// What the daemon sends, and how to ask for it. The other side is ../describe.cc and insight.proto.

export type Measured = number | null;
/** x, y, width and height in pixels. */
export type Bounds = [number, number, number, number];
export type Position = { x: number; y: number };
export type Sky = { ra: number; dec: number };
/** Takes (x, y) to (a x + b y + c, d x + e y + f). */
export type Affine = [a: number, b: number, c: number, d: number, e: number, f: number];
export type Compass = { north: [number, number]; east: [number, number] };

export interface Layer {
  name: string;
  title: string;
  unit: string;
  /** In stack coordinates, or else in the latest frame's pixels. */
  ofStack: boolean;
  holdsFlags: boolean;
  /** It comes from the comparison with a template. */
  ofSearch?: boolean;
}

export interface FigurePlot {
  title: string;
  /** 0 means three significant digits. */
  decimals: number;
  span: [number, number] | null;
  figures: string[];
}

/** What there is to show of a kind of observation. */
export interface Kind {
  name: string;
  layers: Layer[];
  plots: FigurePlot[];
}

/** Whether the daemon can draw any one frame of the stack again. */
export const redrawsFrames = (kind: Kind) => kind.name === "imaging";

export interface SolvedField {
  centre: Sky;
  /** Degrees east of north, of the y axis. */
  angle: number;
  mirrored: boolean;
  stars: number;
  /** Arcseconds. */
  residual: Measured;
}

export interface Part {
  observation: Observation;
  toPlane: Affine;
}

/** The stacks of one camera's detectors, with the way from each one's coordinates to the first one's. */
export interface FocalPlane {
  parts: Part[];
  /** Otherwise they merely lie side by side. */
  onSky: boolean;
  /** Detectors that are left out for want of sky coordinates. */
  unplaced: number;
}

/** The focal plane with the detectors of the daemon's siblings. */
export interface ClusterPlane {
  siblings: number;
  /** Why some of them have no part in it. */
  missing: string[];
  focalPlane: FocalPlane | null;
}

/** A catalogue's stars or a stack's sources, in stack coordinates. */
export interface Overlaid {
  /** The brightest first. */
  objects: [x: number, y: number, magnitude: Measured, error: Measured, flagged: boolean][];
  /** Otherwise the faintest are left out. */
  whole: boolean;
  band: string;
  /** The observation's, when they were listed. */
  revision: number;
}

export interface Observation {
  id: string;
  /** HOST:PORT, for a sibling's observation. Its id is then that daemon's own, an "@" and a number. */
  daemon?: string;
  /** Sorts as the observations were opened. */
  key: string;
  /** Such as 2026-01-14, the date of its evening. */
  night: string;
  /** Empty for the shared one. */
  workspace: string;
  detector: string;
  target: string;
  filter: string;
  /** Of the filter, in nm. */
  wavelength: Measured;
  /** The stack has red, green and blue. */
  colour: boolean;
  state: "open" | "finishing" | "finished";
  /** Unix seconds: the start of its first frame, and the arrival of its last. */
  began: number;
  updated: number;
  revision: number;
  stackRevision: number;
  frameRevision: number;
  /** Of the last comparison with a template; 0 without one. */
  searchRevision: number;
  hasDifference: boolean;
  generation: number;
  refining: boolean;
  /** The stack's figures are not up to date yet. */
  rebuilding: boolean;
  kindName: string;
  /** A fast series has blocks for frames, and counts exposures as stacked. */
  frames: number;
  stacked: number;
  exposure: number;
  fwhm: Measured;
  depth: Measured;
  depthUnit: string;
  depthMagnitude: Measured;
  zeroPoint: Measured;
  /** The observer has given a star's magnitude or position. */
  identified: boolean;
  solved: SolvedField | null;
  /** Arcseconds in a pixel of the stack. */
  scale: Measured;
  /** From the latest frame's pixels. */
  frameToStack: Affine | null;
  /** The main one is first. */
  products: string[];
  /** Of the finished stack. Its doubts are among the troubles. */
  verdict: "unchecked" | "good" | "doubtful";
  troubles: string[];
  stackBounds: Bounds | null;
  frameBounds: Bounds | null;
  /** With the overscan, in the trimmed frame's pixels. */
  rawBounds: Bounds | null;
  stackCompass: Compass | null;
  frameCompass: Compass | null;
}

export interface Frame {
  id: string;
  name: string;
  outcome: "stacked" | "excluded" | "rejected" | "failed" | "pending";
  reason: string;
  warnings: string[];
  /** Unix seconds. */
  time: number;
  figures: Partial<Record<string, Measured>>;
  latency: Measured;
}

export interface PageOfObservations {
  /** Oldest first. */
  observations: Observation[];
  /** The key at which the older ones begin; empty when there are none. */
  older: string;
}

export interface State {
  edition: number;
  daemon: { problems: string[]; lostFrames: string[]; calibrations: number };
  /** The shown one and those that have changed, or else a first page, which `older` then says. */
  observations: Observation[];
  older: string | null;
  /** Ids. */
  removed: string[];
  /** Of the shown observation. */
  kind: Kind;
  focalPlane: FocalPlane | null;
  firstFrame: number;
  frames: Frame[];
}

export interface Pixel {
  value: Measured;
  /** Red, green and blue, of a colour stack. */
  colours: Measured[] | null;
  flags: Measured;
  /** In the stack. */
  position: Position | null;
  /** Of a raw frame. */
  inFile: Position | null;
  sky: Sky | null;
}

export interface Target {
  name: string;
  goal: number;
  position?: Position;
  sky?: Sky;
  snr?: number;
  aperture?: number;
  range?: SpectralRange;
  forecast: {
    outlook: string;
    message: string;
    secondsLeft?: number;
    shortestSeconds?: number;
    longestSeconds?: number;
    framesLeft?: number;
  };
  growth: { frames: number; exposure: number; snr: number }[];
  growthComplete: boolean;
  rebuilding: boolean;
}

export interface Star {
  position: Position;
  sky?: Sky;
  fwhm?: number;
  fwhmArcsec?: number;
  flux?: number;
  fluxError?: number;
  magnitude?: number;
  magnitudeError?: number;
  snr?: number;
  saturated: boolean;
  profile: { radius: number; value: number }[];
  fit: { radius: number; value: number }[];
}

export interface CurvePoint {
  frameId: string;
  flux: number;
  relative?: number;
  error?: number;
  bjdTdb?: number;
  airmass?: number;
  x: number;
  y: number;
  fwhm?: number;
  flags: number;
}

export interface LightCurve {
  points: CurvePoint[];
  comparisons: Position[];
  complete: boolean;
  edition: number;
  aperture?: number;
  scatter?: number;
  warnings: string[];
}

export interface CurveChoice {
  aperture?: number;
  comparisons?: Position[];
}

export interface Calibration {
  zeroPoint?: number;
  offsetEast?: number;
  offsetNorth?: number;
  knownPositions: number;
  hasWcs: boolean;
}

export type SpectralRange = { low: number; high: number; slitPosition?: number; bin: number };
export type SlitObject = { slitPosition: number; placed: boolean; fwhm?: number; snr?: number };

export interface Spectra {
  slits: { low: number; high: number; shortest: number; longest: number }[];
  objects: SlitObject[];
  spectrum?: { object: number; wavelength: number[] } & Record<
    "counts" | "countsError" | "sky" | "flux" | "fluxError",
    (number | "NaN")[]
  >;
  placed: number[];
  firstWavelength: number;
  wavelengthStep: number;
}

export interface DifferenceFlux {
  position: Position;
  sky: Sky;
  flux: number;
  fluxError: number;
  snr: number;
  magnitude?: number;
}

export interface CandidateList {
  templateName: string;
  candidates: { id: number; state: string; measured: DifferenceFlux; reason: string }[];
  targets: {
    name: string;
    measured?: DifferenceFlux;
    detected: boolean;
    limit?: number;
    limitMagnitude?: number;
  }[];
  warnings: string[];
}

export type Subject = { id: number } | { target: string };

export interface Inspection {
  cutouts?: { side: number } & Record<"science" | "reference" | "difference", (number | "NaN")[]>;
  curve: { frameId: string; flux: number; fluxError: number }[];
  complete: boolean;
}

export type Place = { position: Position } | { sky: Sky };

interface InsightCalls {
  MarkTarget: [
    Partial<Place> & { name: string; goal: number; range?: SpectralRange; numbered?: true },
    object,
  ];
  RemoveTarget: [{ name: string }, object];
  ListTargets: [object, { targets: Target[] }];
  MeasureStar: [{ position: Position; reach: number }, { star: Star }];
  GetLightCurve: [CurveChoice & { position: Position; firstPoint: number }, LightCurve];
  IdentifyStar: [
    { position: Position; magnitude?: number; sky?: Sky } | { forget: true },
    { calibration: Calibration },
  ];
  GetSpectrum: [{ slitPosition?: number }, Spectra];
  PlaceObject: [{ slitPosition: number; remove: boolean }, object];
  ListCandidates: [object, { list: CandidateList }];
  InspectCandidate: [Subject, Inspection];
}

type Query = Record<string, string | number>;

export function address(path: string, query: Query): string {
  const pairs = Object.entries(query).map(([key, value]) => `${key}=${encodeURIComponent(value)}`);
  return `${path}?${pairs.join("&")}`;
}

/** The daemon's own words. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

/** Throws a Refusal, or says that there was no answer. */
export async function send(path: string, options: RequestInit = {}): Promise<Response> {
  // A page opened as http://user:token@host would otherwise pass those on, which fetch refuses.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { cache: "no-store", ...options }).catch(unanswered);
  if (!response.ok) throw new Refusal((await response.text()).trim(), response.status);
  return response;
}

/** For an error of the browser's, whose words mean nothing to an observer. */
export function unanswered(): never {
  throw new Error("the daemon does not answer");
}

export const request = (path: string, query: Query, options?: RequestInit) =>
  send(address(path, query), options);

/** For reading, which is tried again at the next change: a lost connection must not hold it up for ever. */
export const patiently = (): RequestInit => ({ signal: AbortSignal.timeout(30_000) });

export async function insight<Call extends keyof InsightCalls>(
  call: Call,
  observationId: string,
  message: InsightCalls[Call][0],
): Promise<InsightCalls[Call][1]> {
  const body = JSON.stringify({ observationId, ...message });
  const headers = { "Content-Type": "application/json" };
  return (
    await request(`page/insight/${call}`, {}, { method: "POST", headers, body, ...patiently() })
  ).json();
}
