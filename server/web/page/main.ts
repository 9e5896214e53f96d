// The observer's page: joins the panels to the daemon and to each other.
import "leaflet-style";
import "./layout.css";
import "./style.css";
import "./panels/candidates.css";
import "./spectrum/spectrum.css";
import { redrawsFrames } from "./api";
import { byId, isPressed, onToggle } from "./dom";
import { Viewer } from "./image/viewer";
import { CandidatePanel } from "./panels/candidates";
import { Conditions } from "./panels/conditions";
import { FrameTable } from "./panels/frames";
import { Heading } from "./panels/heading";
import { Night } from "./panels/night";
import { StarPanel } from "./panels/star";
import { Targets } from "./panels/targets";
import { Session, type Shown } from "./session";
import { SpectrumPanel } from "./spectrum/panel";

let shown: Shown | undefined;
let chosenFrame = "";

const night = new Night();
const heading = new Heading();
const viewer: Viewer = new Viewer((position, reach) => {
  if (shown?.kind.name === "spectra") return;
  // A target may lie where the stack has no data yet, and so no star is found.
  targets.offer(position);
  star.choose(position, reach);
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

function showFrames(next: Shown): void {
  conditions.show(next, chosenFrame);
  table.show(next, chosenFrame);
}

function showPixels(next: Shown): void {
  const ofSpectra = next.kind.name === "spectra";
  byId("observation").classList.toggle("of-spectra", ofSpectra);
  byId("spectrum").hidden = !ofSpectra || isPressed(byId("detector"));
  if (ofSpectra) spectrum.show(next.observation);
  if (byId("spectrum").hidden) viewer.show(next);
}

function chooseFrame(id: string): void {
  if (!shown) return;
  chosenFrame = id;
  showFrames(shown);
  if (!redrawsFrames(shown.kind)) return;
  const stacked = shown.frames.some((frame) => frame.id === id && frame.outcome === "stacked");
  viewer.showFrame(stacked ? id : "");
  // A frame outside the stack has no image there, and its row says why.
  (id && !stacked ? document.querySelector("tr.chosen") : byId("stage"))?.scrollIntoView({
    block: "nearest",
  });
}

onToggle(byId("detector"), () => shown && showPixels(shown));
onToggle(byId("theme"), (daylight) => {
  document.documentElement.classList.toggle("daylight", daylight);
  dispatchEvent(new Event("themechange"));
});

new Session((state, next) => {
  if (next?.observation.id !== shown?.observation.id) chosenFrame = "";
  shown = next;
  byId("welcome").hidden = shown !== undefined;
  byId("observation").hidden = shown === undefined;
  night.show(state, shown?.observation.id ?? "");
  if (!shown) return;
  heading.show(shown.observation);
  heading.showFilters(shown.observation, state.observations);
  showPixels(shown);
  targets.show(shown.observation);
  star.show(shown);
  candidates.show(shown);
  showFrames(shown);
});
