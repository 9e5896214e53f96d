// The catalogue's stars, the stack's sources and the detectors' outlines, on a canvas over the image.
import type * as L from "leaflet";
import { carry, corners } from "../affine";
import { type Overlaid, type Part, type Position, patiently, request } from "../api";
import { byId, isPressed, messageOf, onToggle, setText } from "../dom";
import { count, fixed, magnitudeText } from "../format";
import { afterImage, coalesced } from "../pace";
import { toMap } from "./map";

const REST_MS = 1000;
/** Of each list. More would hide the image, and zooming in brings the fainter ones out. */
const MOST_MARKERS = 1500;
/** Screen pixels for each magnitude that is written. */
const ROOM_FOR_A_LABEL = 9000;
const FLAGGED_INK = "#c89bff";

/** Each is the id of a button and the name of a route. */
const LISTS = [
  { name: "catalog", title: "Catalogue", noun: "catalogue star", ink: "#4ad9ff", square: true },
  { name: "sources", title: "Sources", noun: "source", ink: "#ffc34a", square: false },
];
type List = (typeof LISTS)[number];

export class Overlay {
  private canvas = byId<HTMLCanvasElement>("overlay");
  private parts: Part[] = [];
  private shownId = "";
  /** By list and observation. Text says why there is none. */
  private answers = new Map<string, Overlaid | string>();
  private refresh = coalesced(
    () => this.fetchLists(),
    () => REST_MS,
  );

  constructor(private map: L.Map) {
    for (const { name } of LISTS) onToggle(byId(name), () => this.show(this.parts, this.shownId));
    // Leaflet animates a zoom without telling of its steps.
    map.on("zoomanim", () => this.canvas.toggleAttribute("hidden", true));
    map.on("move zoomend resize", () => this.draw());
  }

  /** Each part's `toPlane` leads to the pixels of the image. */
  show(parts: Part[], shownId: string): void {
    this.parts = parts;
    this.shownId = shownId;
    this.draw();
    if (this.chosen().length > 0) this.refresh();
  }

  /** What the lists say of the object within `reach` of a place in that observation's stack. */
  describe(part: Part, { x, y }: Position, reach: number): string[] {
    return this.chosen().flatMap((list) => {
      const { objects = [], band = "" } = this.listed(list, part) ?? {};
      const away = ([across, up]: Overlaid["objects"][number]) => Math.hypot(across - x, up - y);
      const nearest = objects.filter((object) => away(object) <= reach).sort((a, b) => away(a) - away(b))[0];
      if (!nearest) return [];
      const [, , magnitude, error, flagged] = nearest;
      const words = [
        list.noun,
        band,
        magnitude !== null && magnitudeText(magnitude, error),
        flagged && "(flagged)",
      ];
      return words.filter(Boolean).join(" ");
    });
  }

  private chosen(): List[] {
    return LISTS.filter(({ name }) => isPressed(byId(name)));
  }

  private listed(list: List, part: Part): Overlaid | undefined {
    const answer = this.answers.get(keyOf(list, part));
    return typeof answer === "string" ? undefined : answer;
  }

  private async fetchLists(): Promise<void> {
    await afterImage();
    const wanted = this.chosen().flatMap((list) => this.parts.map((part) => ({ list, part })));
    const keys = new Set(wanted.map(({ list, part }) => keyOf(list, part)));
    this.answers = new Map([...this.answers].filter(([key]) => keys.has(key)));
    for (const { list, part } of wanted) {
      const { id, revision } = part.observation;
      if ((this.listed(list, part)?.revision ?? 0) >= revision) continue;
      const answer: Overlaid | string = await request(`page/${list.name}`, { observation: id }, patiently())
        .then((response) => response.json())
        .catch(messageOf);
      this.answers.set(keyOf(list, part), answer);
      this.draw();
      // The daemon gives an earlier list while a new one would cost too much.
      if (typeof answer !== "string" && answer.revision < revision) this.refresh();
    }
  }

  private statusOf(list: List): string {
    const answers = this.parts.map((part) => this.answers.get(keyOf(list, part)));
    const lists = this.parts.flatMap((part) => this.listed(list, part) ?? []);
    const refusal = answers.find((answer) => typeof answer === "string");
    if (this.parts.length === 0) return `${list.title}: this image has no place in the stack.`;
    if (lists.length === 0) return `${list.title}: ${refusal ?? "loading"}.`;
    const number = count(
      lists.reduce((sum, { objects }) => sum + objects.length, 0),
      list.noun,
    );
    const share = lists.length < answers.length ? `, on ${lists.length} of the detectors` : "";
    return `${lists.every(({ whole }) => whole) ? "" : "The brightest "}${number}${share}.`;
  }

  private draw(): void {
    setText(
      byId("overlaid"),
      this.chosen()
        .map((list) => this.statusOf(list))
        .join(" "),
    );
    this.canvas.hidden = this.chosen().length === 0 && this.parts.length < 2;
    const pen = this.canvas.hidden ? null : this.canvas.getContext("2d");
    if (!pen) return;
    const { x: width, y: height } = this.map.getSize();
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    pen.scale(devicePixelRatio, devicePixelRatio);
    const unit = Number.parseFloat(getComputedStyle(document.body).fontSize) / 14;
    pen.font = `${11 * unit}px system-ui, sans-serif`;
    pen.lineJoin = "round";
    if (this.parts.length > 1) for (const part of this.parts) this.drawOutline(pen, part, unit);
    for (const list of this.chosen()) this.drawList(pen, list, unit);
  }

  private onScreen({ toPlane }: Part, position: Position): Position {
    // Leaflet's own conversion rounds to whole pixels of the screen.
    const origin = this.map.layerPointToContainerPoint([0, 0]).subtract(this.map.getPixelOrigin());
    return this.map.project(toMap(carry(toPlane, position)), this.map.getZoom()).add(origin);
  }

  private drawOutline(pen: CanvasRenderingContext2D, part: Part, unit: number): void {
    const { id, detector, stackBounds, solved } = part.observation;
    if (!stackBounds) return;
    const outline = corners(stackBounds).map((corner) => this.onScreen(part, corner));
    const ink = id === this.shownId ? "#f0b45a" : "#c5cedb";
    Object.assign(pen, { strokeStyle: ink, lineWidth: unit, textAlign: "center" });
    pen.beginPath();
    for (const { x, y } of outline) pen.lineTo(x, y);
    pen.closePath();
    pen.stroke();
    const doubtful = !solved && this.parts.some(({ observation }) => observation.solved);
    const x = (outline[0].x + outline[2].x) / 2;
    const y = (outline[0].y + outline[2].y) / 2;
    write(pen, doubtful ? `${detector}, not solved` : detector, x, y, ink);
  }

  /** The brightest first. */
  private inView(list: List): { x: number; y: number; magnitude: number | null; flagged: boolean }[] {
    const size = this.map.getSize();
    const seen = this.parts.flatMap((part) => {
      const [at, right, up] = [
        { x: 0, y: 0 },
        { x: 1, y: 0 },
        { x: 0, y: 1 },
      ].map((point) => this.onScreen(part, point));
      return (this.listed(list, part)?.objects ?? []).flatMap(([across, along, magnitude, , flagged]) => {
        const x = at.x + across * (right.x - at.x) + along * (up.x - at.x);
        const y = at.y + across * (right.y - at.y) + along * (up.y - at.y);
        return x >= 0 && y >= 0 && x < size.x && y < size.y ? { x, y, magnitude, flagged } : [];
      });
    });
    return seen.sort((a, b) => (a.magnitude ?? 99) - (b.magnitude ?? 99)).slice(0, MOST_MARKERS);
  }

  private drawList(pen: CanvasRenderingContext2D, list: List, unit: number): void {
    const objects = this.inView(list);
    const size = this.map.getSize();
    const spacing = Math.sqrt((size.x * size.y) / (objects.length + 1));
    const radius = Math.min(7 * unit, Math.max(3 * unit, spacing / 6)) + (list.square ? 1.5 * unit : 0);
    pen.lineWidth = unit;
    for (const { x, y, flagged } of objects) {
      pen.strokeStyle = flagged ? FLAGGED_INK : list.ink;
      pen.beginPath();
      if (list.square) pen.rect(x - radius, y - radius, 2 * radius, 2 * radius);
      else pen.arc(x, y, radius, 0, 2 * Math.PI);
      pen.stroke();
    }
    const written: Position[] = [];
    pen.textAlign = "left";
    for (const { x, y, magnitude } of objects) {
      if (written.length * ROOM_FOR_A_LABEL * unit ** 2 > size.x * size.y) break;
      const crowded = written.some(
        (other) => Math.abs(other.x - x) < 48 * unit && Math.abs(other.y - y) < 26 * unit,
      );
      if (magnitude === null || crowded) continue;
      written.push({ x, y });
      write(pen, fixed(magnitude, 2), x + radius + 4 * unit, y + (list.square ? -2 : 10) * unit, list.ink);
    }
  }
}

const keyOf = ({ name }: List, { observation }: Part) => `${name} ${observation.id}`;

/** With a dark rim, so that it can be read on any sky. */
function write(pen: CanvasRenderingContext2D, text: string, x: number, y: number, ink: string): void {
  Object.assign(pen, { strokeStyle: "#000", fillStyle: ink, lineWidth: 3 });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}
