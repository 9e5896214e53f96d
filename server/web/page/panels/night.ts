// Every detector's observations, newest first.
import { type Observation, type State, address } from "../api";
import { KeyedList, type Row, byId, make, setText, textList } from "../dom";
import { count, dateAndTime, duration, fixed, sentence, significant } from "../format";
import { afterImage, coalesced } from "../pace";
import { linkTo } from "../route";

const THUMBNAIL_REST_MS = 3000;

export const titleOf = ({ target, filter }: Observation) =>
  [target || "Unnamed", filter].filter(Boolean).join(" · ");

export function framesText({ kindName, stacked, frames, exposure, rebuilding }: Observation): string {
  const share = stacked === frames ? "" : `${stacked}/`;
  const counted = kindName === "series" ? count(stacked, "exposure") : `${share}${count(frames, "frame")}`;
  return `${rebuilding ? "rebuilding · " : ""}${counted} · ${duration(exposure)}`;
}

export function depthText({ depth, depthUnit, depthMagnitude }: Observation): string {
  return `5σ ${depthMagnitude === null ? `${significant(depth)} ${depthUnit}` : `${fixed(depthMagnitude, 2)} mag`}`;
}

export class Night {
  private shownId = "";
  /** By detector: when its latest frame came. */
  private latest = new Map<string, number>();
  private problems = textList(byId("problems"));
  private detectors = new KeyedList<Observation[]>(
    byId("night"),
    ([{ detector }]) => detector,
    () => this.createDetector(),
  );

  /** `cards` are oldest first. `recent` tell which of them is live. */
  showCards(cards: Observation[], recent: Observation[], shownId: string): void {
    this.shownId = shownId;
    this.latest.clear();
    for (const { detector, updated } of [...recent, ...cards])
      this.latest.set(detector, Math.max(updated, this.latest.get(detector) ?? 0));
    const groups = new Map<string, Observation[]>();
    for (const card of cards) groups.set(card.detector, [card, ...(groups.get(card.detector) ?? [])]);
    // By name, or they would change places as the oldest cards leave. Those without a frame have no name.
    const names = [...groups.keys()].sort(
      (a, b) => Number(a === "") - Number(b === "") || a.localeCompare(b, "en", { numeric: true }),
    );
    this.detectors.show(names.map((name) => groups.get(name) ?? []));
  }

  showDaemon(daemon: State["daemon"]): void {
    this.problems.show([...daemon.problems, ...daemon.lostFrames]);
    setText(
      byId("calibrations"),
      daemon.calibrations ? `${count(daemon.calibrations, "recent calibration frame")}.` : "",
    );
  }

  private stateOf({ state, detector, updated, products }: Observation): string {
    if (state === "finished" && products.length === 0) return "empty";
    return state === "open" && updated === this.latest.get(detector) ? "live" : state;
  }

  private createDetector(): Row<Observation[]> {
    const [heading, cards] = [make("h2"), make("div", "cards")];
    const list = new KeyedList<Observation>(
      cards,
      ({ id }) => id,
      () => this.createCard(),
    );
    const show = (observations: Observation[]) => {
      setText(heading, observations[0].detector);
      list.show(observations);
    };
    return { element: make("section", "", heading, cards), show };
  }

  private createCard(): Row<Observation> {
    const picture = Object.assign(make("img", "blank"), { alt: "", loading: "lazy" });
    picture.onload = picture.onerror = () => picture.classList.toggle("blank", picture.naturalWidth === 0);
    const [title, began, state, frames, depth, trouble] = [
      make("strong"),
      make("time", "quiet"),
      make("span"),
      make("span"),
      make("span"),
      make("span", "trouble"),
    ];
    const element = make(
      "a",
      "card",
      picture,
      make("div", "", title, began, frames, make("span", "", depth, " ", state)),
      trouble,
    );
    let thumbnail = "";
    const refresh = coalesced(
      () => afterImage().then(() => picture.setAttribute("src", thumbnail)),
      () => THUMBNAIL_REST_MS,
    );
    const show = (observation: Observation) => {
      element.href = linkTo(observation.id);
      element.setAttribute("aria-current", String(observation.id === this.shownId));
      setText(title, titleOf(observation));
      setText(began, `${dateAndTime(observation.began)} UT`);
      setText(state, this.stateOf(observation));
      state.className = `badge ${state.textContent}`;
      setText(frames, framesText(observation));
      setText(depth, depthText(observation));
      const [first = "", ...others] = observation.troubles;
      setText(trouble, sentence(others.length > 0 ? `${first} (and ${others.length} more)` : first));
      const latest = address("page/thumbnail", {
        observation: observation.id,
        revision: observation.stackRevision,
      });
      if (observation.stacked === 0 || latest === thumbnail) return;
      thumbnail = latest;
      refresh();
    };
    return { element, show };
  }
}
