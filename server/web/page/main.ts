// The observer's page: joins the panels to the daemon and to each other.
import "leaflet-style";
import "./layout.css";
import "./style.css";
import "./panels/archive.css";
import "./panels/candidates.css";
import "./spectrum/spectrum.css";
import { type State, redrawsFrames } from "./api";
import { byId, isPressed, onToggle, setText } from "./dom";
import { handleDownloads } from "./downloads";
import { type Pick, Viewer } from "./image/viewer";
import { CandidatePanel } from "./panels/candidates";
import { Conditions } from "./panels/conditions";
import { showStored } from "./panels/deleting";
import { showField } from "./panels/field";
import { FrameTable } from "./panels/frames";
import { Heading } from "./panels/heading";
import { Night } from "./panels/night";
import { Search } from "./panels/search";
import { StarPanel } from "./panels/star";
import { Targets } from "./panels/targets";
import { Session, type Shown } from "./session";
import { Siblings } from "./siblings";
import { SpectrumPanel } from "./spectrum/panel";

let shown: Shown | undefined;
let chosenFrame = "";
/** A click on another detector, until the page shows that one. */
let awaitedPick: Pick | undefined;

const night = new Night();
const search: Search = new Search(
  () => session.recent,
  (cards) => night.showCards(cards, session.recent.all, shown?.observation.id ?? ""),
);
const heading = new Heading();
const siblings = new Siblings(() => shown && showPixels(shown));
const viewer: Viewer = new Viewer({
  picked: pick,
  wholePlane: (whole) => {
    siblings.watched = whole;
    session.watchPlane(whole);
  },
});
const spectrum = new SpectrumPanel();
const targets: Targets = new Targets(
  (rings) => viewer.setRings(targets, rings),
  (listed) => spectrum.showTargets(listed),
);
const star: StarPanel = new StarPanel({
  found: (position) => targets.offer(position),
  rings: (rings) => viewer.setRings(star, rings),
  picked: chooseFrame,
});
const candidates: CandidatePanel = new CandidatePanel({
  rings: (rings) => viewer.setRings(candidates, rings),
  picked: chooseFrame,
});
const conditions = new Conditions(chooseFrame);
const table = new FrameTable(chooseFrame);

function pick(where: Pick): void {
  if (shown?.kind.name === "spectra") return;
  awaitedPick = where.observationId === shown?.observation.id ? undefined : where;
  if (awaitedPick) {
    session.route.go(where.observationId);
    return;
  }
  // A target may lie where the stack has no data yet, and so no star is found.
  targets.offer(where.position);
  star.choose(where.position, where.reach);
}

function showFrames(next: Shown): void {
  conditions.show(next, chosenFrame);
  table.show(next, chosenFrame);
}

function showPixels(next: Shown): void {
  const ofSpectra = next.kind.name === "spectra";
  byId("observation").classList.toggle("of-spectra", ofSpectra);
  byId("spectrum").hidden = !ofSpectra || isPressed(byId("detector"));
  if (ofSpectra) spectrum.show(next.observation);
  if (byId("spectrum").hidden) viewer.show({ ...next, plane: siblings.plane ?? next.plane });
}

function chooseFrame(id: string): void {
  if (!shown) return;
  chosenFrame = id;
  showFrames(shown);
  if (!redrawsFrames(shown.kind)) return;
  // A frame outside the stack has no image there.
  const stacked = shown.frames.some((frame) => frame.id === id && frame.outcome === "stacked");
  viewer.showFrame(stacked ? id : "");
  if (id) byId("stage").scrollIntoView({ block: "nearest" });
}

onToggle(byId("detector"), () => shown && showPixels(shown));
onToggle(byId("theme"), (daylight) => {
  document.documentElement.classList.toggle("daylight", daylight);
  dispatchEvent(new Event("themechange"));
});

handleDownloads();

function show(state: State, next?: Shown): void {
  if (next?.observation.id !== shown?.observation.id) chosenFrame = "";
  shown = next;
  const { id, following } = session.route;
  const absent = `There is no observation “${id}” here. It may have been removed.`;
  setText(byId("welcome"), following ? "No science frames yet. They will show here as they arrive." : absent);
  byId("welcome").hidden = shown !== undefined;
  byId("observation").hidden = shown === undefined;
  night.showDaemon(state.daemon);
  search.show(shown?.observation);
  siblings.show(shown?.observation.id ?? "");
  if (!shown) return;
  heading.show(shown);
  heading.showFilters(shown.observation, session.recent.all);
  showStored(shown.observation);
  showPixels(shown);
  showField(shown);
  targets.show(shown.observation);
  star.show(shown);
  candidates.show(shown);
  showFrames(shown);
  if (awaitedPick?.observationId === shown.observation.id) pick(awaitedPick);
}

const session: Session = new Session((state) => search.take(state), show);
