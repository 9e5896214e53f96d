// Leaflet's map in pixel coordinates, and what is drawn over the image.
import * as L from "leaflet";
import type { Bounds, Compass, Measured, Position } from "../api";
import { byId, make, setText } from "../dom";
import { MAX_ZOOM, MIN_ZOOM } from "./tiles";

// Pixel centres are at whole numbers, and Leaflet's tiles begin at them.
export const toMap = ({ x, y }: Position) => L.latLng(y + 0.5, x + 0.5);
export const toPosition = ({ lat, lng }: L.LatLng): Position => ({ x: lng - 0.5, y: lat - 0.5 });

export function createMap(element: HTMLElement): L.Map {
  const map = L.map(element, {
    crs: L.CRS.Simple,
    minZoom: MIN_ZOOM,
    maxZoom: MAX_ZOOM,
    zoomSnap: 0,
    wheelPxPerZoomLevel: 40,
    attributionControl: false,
    doubleClickZoom: false,
    fadeAnimation: false,
    tap: false,
  }).setView([0, 0], 0);
  map.on("zoomend", () => element.classList.toggle("magnified", map.getZoom() >= 1));
  // A new window keeps the centre. Text that comes and goes below the image only covers and uncovers it.
  new ResizeObserver(() => map.invalidateSize({ pan: element.clientWidth !== map.getSize().x })).observe(
    element,
  );
  return map;
}

export function fit(map: L.Map, [x, y, width, height]: Bounds): void {
  map.invalidateSize();
  map.fitBounds(L.latLngBounds([y, x], [y + height, x + width]), { animate: false, padding: [6, 6] });
}

export interface Ring {
  position: Position;
  kind: "star" | "comparison" | "target" | "candidate";
  label?: string;
}

/** Rings around objects. */
export class Rings {
  private group = L.layerGroup();
  private drawn = "";

  constructor(map: L.Map) {
    this.group.addTo(map);
  }

  show(rings: Ring[]): void {
    // In units of the text's size, which grows on a wall display.
    const RADII = { star: 0.9, comparison: 1, target: 1.25, candidate: 0.75 };
    if (JSON.stringify(rings) === this.drawn) return;
    this.drawn = JSON.stringify(rings);
    this.group.clearLayers();
    for (const { position, kind, label } of rings) {
      const radius = RADII[kind] * Number.parseFloat(getComputedStyle(document.body).fontSize);
      const ring = L.circleMarker(toMap(position), { radius, className: `ring ${kind}`, interactive: false });
      // Leaflet would read a string as HTML.
      if (label)
        ring.bindTooltip(make("span", "", label), {
          permanent: true,
          direction: "top",
          offset: [0, -radius],
        });
      ring.addTo(this.group);
    }
  }
}

export function showCompass(compass: Compass | null): void {
  byId("compass").toggleAttribute("hidden", !compass);
  if (!compass) return;
  const arms = (["north", "east"] as const).map((name) => {
    const [x, y] = compass[name];
    const at = (length: number) => [x, -y].map((part) => ((length * part) / Math.hypot(x, y)).toFixed(1));
    byId(`compass-${name}`).setAttribute("x", at(40)[0]);
    byId(`compass-${name}`).setAttribute("y", at(40)[1]);
    return `M0,0L${at(28)}`;
  });
  byId("compass-arms").setAttribute("d", arms.join(""));
}

/** A bar of a round length on the sky, or in pixels when `scale`, the arcseconds in one, is unknown. */
export function showRuler(map: L.Map, scale: Measured): void {
  const perScreenPixel = (scale ?? 1) / 2 ** map.getZoom();
  const longest = (perScreenPixel * map.getSize().x) / 5;
  const [size, unit] = !scale
    ? [1, " px"]
    : longest >= 3600
      ? [3600, "°"]
      : longest >= 60
        ? [60, "′"]
        : [1, "″"];
  const decade = 10 ** Math.floor(Math.log10(longest / size));
  const length = decade * ([5, 2].find((step) => step * decade * size <= longest) ?? 1);
  byId("ruler").style.width = `${(length * size) / perScreenPixel}px`;
  setText(byId("ruler"), `${Number(length.toPrecision(1))}${unit}`);
}
