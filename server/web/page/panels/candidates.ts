// What differs from the template: the list, and one entry's pictures and light curve.
import { type CandidateList, type DifferenceFlux, type Inspection, type Subject, insight } from "../api";
import { KeyedList, type Row, byId, isPressed, make, messageOf, onToggle, setText, textList } from "../dom";
import { count, fixed, positionText, significant, skyText } from "../format";
import type { Ring } from "../image/map";
import { afterImage, coalesced } from "../pace";
import type { Shown } from "../session";
import { drawCutouts } from "./cutouts";
import { errorBars } from "./error_bars";
import { Plot } from "./plot";

const MOST_ROWS = 200;

/** A candidate, or a marked target. */
interface Entry {
  key: string;
  subject: Subject;
  name: string;
  state: string;
  measured?: DifferenceFlux;
  magnitude: string;
  remark: string;
}

interface Listeners {
  rings(rings: Ring[]): void;
  picked(frameId: string): void;
}

/** The targets, and then the candidates by significance. */
function entriesOf({ candidates, targets }: CandidateList): Entry[] {
  const marked = targets.map(({ name, measured, detected, limit, limitMagnitude }) => ({
    key: `target ${name}`,
    subject: { target: name },
    name,
    state: !measured ? "no data" : detected ? "detected" : "limit",
    measured,
    magnitude: limitMagnitude === undefined ? fixed(measured?.magnitude, 2) : `> ${fixed(limitMagnitude, 2)}`,
    remark: limit === undefined ? "" : `below ${significant(limit)} ADU/s, at 3 sigma`,
  }));
  const found = candidates.map(({ id, state, measured, reason }) => ({
    key: `candidate ${id}`,
    subject: { id },
    name: `#${id}`,
    state: state.replace("CANDIDATE_STATE_", "").toLowerCase(),
    measured,
    magnitude: fixed(measured.magnitude, 2),
    remark: reason,
  }));
  return [...marked, ...found.sort((a, b) => Math.abs(b.measured.snr) - Math.abs(a.measured.snr))];
}

export class CandidatePanel {
  private shown?: Shown;
  private list?: CandidateList;
  private listedRevision = 0;
  private chosen?: Entry;
  private inspection?: Inspection;
  private failure = "";
  private plot: Plot;
  private warnings = textList(byId("candidate-warnings"));
  private rows = new KeyedList<Entry>(
    byId("candidate-rows"),
    ({ key }) => key,
    () => this.createRow(),
  );
  private update = coalesced(
    () => this.updateOnce(),
    () => 300,
  );

  constructor(private listeners: Listeners) {
    this.plot = new Plot(byId("candidate-curve"), { time: true, span: [0, 0], picked: listeners.picked });
    onToggle(byId("withdrawn"), () => this.draw());
    byId("colours").addEventListener("change", () => this.draw());
  }

  show(shown: Shown): void {
    if (shown.observation.id !== this.shown?.observation.id) {
      [this.list, this.chosen, this.inspection, this.failure] = [undefined, undefined, undefined, ""];
      this.listedRevision = 0;
      this.draw();
    }
    this.shown = shown;
    if (shown.observation.searchRevision !== this.listedRevision) this.update();
  }

  private async updateOnce(): Promise<void> {
    await afterImage();
    if (!this.shown?.observation.searchRevision) return;
    const { id, searchRevision } = this.shown.observation;
    const isCurrent = () => id === this.shown?.observation.id;
    try {
      const { list } = await insight("ListCandidates", id, {});
      if (!isCurrent()) return;
      [this.list, this.listedRevision, this.failure] = [list, searchRevision, ""];
      this.draw();
      const chosen = this.chosen;
      const inspection = chosen && (await insight("InspectCandidate", id, chosen.subject));
      if (!isCurrent() || chosen?.key !== this.chosen?.key) return;
      this.inspection = inspection;
      if (inspection && !inspection.complete) this.update();
    } catch (error) {
      if (isCurrent()) this.failure = `Could not read the candidates: ${messageOf(error)}`;
    }
    this.draw();
  }

  private choose(entry?: Entry): void {
    const isOther = entry?.key !== this.chosen?.key;
    this.chosen = entry;
    if (!isOther) return;
    this.inspection = undefined;
    if (entry) this.update();
  }

  private draw(): void {
    byId("candidates").hidden = !this.list && !this.failure;
    const all = this.list ? entriesOf(this.list) : [];
    const standing = all.filter(({ state }) => state !== "withdrawn");
    // One that is withdrawn while it is looked at stays, and says why.
    const listed = all
      .filter((entry) => entry.state !== "withdrawn" || isPressed(byId("withdrawn")) || this.isChosen(entry))
      .slice(0, MOST_ROWS);
    this.choose(all.find((entry) => this.isChosen(entry)) ?? listed[0]);
    // In order of their ids, so that new measurements move no button.
    const idOf = ({ subject }: Entry) => ("id" in subject ? subject.id : 0);
    this.rows.show([...listed].sort((a, b) => idOf(a) - idOf(b)));
    byId("candidate-list").hidden = listed.length === 0;
    byId("withdrawn").hidden = standing.length === all.length;
    const found = standing.filter(({ subject }) => "id" in subject);
    const template = this.list?.templateName.replace(/.*\//, "");
    const cut = found.length > MOST_ROWS ? "; the strongest are listed" : "";
    setText(
      byId("candidate-count"),
      template ? `${count(found.length, "candidate")} against ${template}${cut}` : "",
    );
    this.warnings.show([...(this.failure ? [this.failure] : []), ...(this.list?.warnings ?? [])]);
    const ringOf = (entry: Entry): Ring | [] => {
      const label = this.isChosen(entry) ? entry.name : undefined;
      return entry.measured ? { position: entry.measured.position, kind: "candidate", label } : [];
    };
    this.listeners.rings(listed.filter(({ subject }) => "id" in subject).flatMap(ringOf));
    this.drawChosen();
  }

  private isChosen({ key }: Entry): boolean {
    return key === this.chosen?.key;
  }

  private drawChosen(): void {
    const { chosen, inspection } = this;
    byId("candidate").hidden = !chosen;
    if (!chosen) return;
    const { name, measured, remark } = chosen;
    const place = measured ? [positionText(measured.position), skyText(measured.sky)] : [];
    setText(byId("candidate-facts"), [name, ...place, remark].filter(Boolean).join(" · "));
    drawCutouts(inspection?.cutouts);
    const times = new Map(this.shown?.frames.map(({ id, time }) => [id, time]));
    const points = (inspection?.curve ?? []).flatMap(({ frameId, flux, fluxError }) => {
      const x = times.get(frameId);
      return x === undefined ? [] : { x, y: flux, frameId, error: fluxError };
    });
    this.plot.caption(
      "Each frame less the template, ADU/s",
      inspection?.complete ? `n=${points.length}` : "…",
    );
    this.plot.draw([{ dots: points, ink: "accent", style: "dots" }, errorBars(points)]);
  }

  private createRow(): Row<Entry> {
    const button = make("button", "name");
    const cells = Array.from({ length: 4 }, () => make("td"));
    const element = make("tr", "", make("td", "", button), ...cells);
    const show = (entry: Entry) => {
      const { name, state, measured, magnitude } = entry;
      element.className = `${state === "withdrawn" ? "quiet" : ""}${this.isChosen(entry) ? " chosen" : ""}`;
      setText(button, name);
      button.setAttribute("aria-pressed", String(this.isChosen(entry)));
      button.onclick = () => {
        this.choose(entry);
        this.draw();
      };
      const texts = [state, significant(measured?.flux), fixed(measured?.snr, 1), magnitude];
      texts.forEach((text, index) => setText(cells[index], text));
    };
    return { element, show };
  }
}
