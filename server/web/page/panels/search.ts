// Which observations have cards: the newest, or a page of those that a search finds.
import { type Observation, type PageOfObservations, type State, address, patiently, request } from "../api";
import { KeyedList, attempt, byId, make, setText } from "../dom";
import { coalesced } from "../pace";
import type { Recent } from "../recent";

const REST_MS = 300;

/** All that decides whether a search finds it. */
const traitsOf = ({ id, night, target, state }: Observation) => JSON.stringify([id, night, target, state]);

export class Search {
  private night = byId<HTMLSelectElement>("search-night");
  private target = byId<HTMLInputElement>("search-target");
  private state = byId<HTMLSelectElement>("search-state");
  private nights: string[] = [];
  private options = new KeyedList<string>(this.night, String, () => {
    const element = make("option");
    const show = (night: string) => {
      element.value = night;
      setText(element, night || "All nights");
    };
    return { element, show };
  });
  /** The key at which each page after the first began, up to the present one. */
  private starts: string[] = [];
  /** Absent while the newest are shown. */
  private found?: PageOfObservations;
  private traits = new Set<string>();
  private shown?: Observation;
  private ask = coalesced(
    () => attempt("search", () => this.find()),
    () => REST_MS,
  );
  private askNights = coalesced(
    () => this.listNights().catch(() => {}), // the header says when the daemon is away
    () => REST_MS,
  );

  constructor(
    private recent: () => Recent,
    private showCards: (observations: Observation[]) => void,
  ) {
    this.target.oninput = this.night.onchange = this.state.onchange = () => this.turnTo([]);
    byId("older").onclick = () => this.turnTo([...new Set([...this.starts, this.page().older])]);
    byId("newer").onclick = () => this.turnTo(this.starts.slice(0, -1));
  }

  /** Asks again only for a change that may add to what was found, or take from it. */
  take({ observations, removed, older }: State): void {
    const reshaped = older !== null || removed.length > 0;
    if (reshaped || observations.some(({ night }) => !this.nights.includes(night))) this.askNights();
    if (this.found) {
      const changed = new Map(observations.map((one) => [one.id, one]));
      this.found.observations = this.found.observations.map((one) => changed.get(one.id) ?? one);
      if (reshaped || observations.some((one) => !this.traits.has(traitsOf(one)))) this.ask();
    }
    this.traits = new Set([...this.recent().all, ...(this.found?.observations ?? [])].map(traitsOf));
  }

  show(shown?: Observation): void {
    this.shown = shown;
    const { observations, older } = this.page();
    this.showCards(observations);
    byId("not-found").hidden = !this.found || observations.length > 0;
    byId("paging").hidden = older === "" && this.starts.length === 0;
    byId<HTMLButtonElement>("older").disabled = older === "";
    byId<HTMLButtonElement>("newer").disabled = this.starts.length === 0;
    const query = { ...this.query(), night: this.night.value || (shown?.night ?? "") };
    const link = byId<HTMLAnchorElement>("download-night");
    link.hidden = query.night === "";
    link.href = address("download/night", query);
    setText(
      link,
      `Download ${query.target || query.state ? "the matches" : "all products"} of ${query.night}`,
    );
    const log = byId<HTMLAnchorElement>("night-log");
    log.href = address("download/log", query.night ? { night: query.night } : {});
    log.title = `A row for each file of ${query.night || "every night"}`;
  }

  private query() {
    return { night: this.night.value, target: this.target.value.trim(), state: this.state.value };
  }

  private page(): PageOfObservations {
    const recent = this.recent();
    return this.found ?? { observations: recent.firstPage(this.shown?.id ?? ""), older: recent.older };
  }

  private turnTo(starts: string[]): void {
    this.starts = starts;
    byId("search").scrollIntoView({ block: "nearest" });
    this.ask();
  }

  private async find(): Promise<void> {
    const query = { ...this.query(), from: this.starts[this.starts.length - 1] ?? "" };
    this.found = Object.values(query).some(Boolean)
      ? await (await request("page/observations", query, patiently())).json()
      : undefined;
    this.show(this.shown);
  }

  private async listNights(): Promise<void> {
    this.nights = await (await request("page/nights", {}, patiently())).json();
    // The chosen night stays, even when its last observation has gone.
    const listed = [...new Set([...this.nights, this.night.value].filter(Boolean))];
    this.options.show(["", ...listed.sort().reverse()]);
  }
}
