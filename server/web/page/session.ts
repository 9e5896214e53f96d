// The link to the daemon: waits for each change, reconnects, and says when what is shown is stale.
import { type Frame, type Kind, type Observation, type State, request } from "./api";
import { byId, messageOf, setText } from "./dom";
import { clock } from "./format";
import { sleep } from "./pace";

/** The daemon answers within five seconds even when nothing has changed. */
const PATIENCE_MS = 9000;
const RETRY_MS = 1000;

export interface Shown {
  observation: Observation;
  kind: Kind;
  frames: Frame[];
}

export class Session {
  private shownId = "";
  private known = new Set<string>();
  private edition = 0;
  private generation = 0;
  private frames: Frame[] = [];
  private heardAt = 0;
  private poll = new AbortController();

  constructor(private show: (state: State, shown?: Shown) => void) {
    addEventListener("hashchange", () => this.poll.abort("another observation"));
    this.run();
  }

  private async run(): Promise<never> {
    for (;;) {
      // A browser opens only six connections to a host, so a hidden tab gives its own up.
      while (document.hidden)
        await new Promise((wake) => addEventListener("visibilitychange", wake, { once: true }));
      this.choose(location.hash.slice(1) || this.shownId);
      const state = await this.next();
      if (state && state.edition !== this.edition) this.take(state);
    }
  }

  private async next(): Promise<State | undefined> {
    this.poll = new AbortController();
    const timer = setTimeout(() => this.poll.abort(), PATIENCE_MS);
    const query = {
      seen: this.edition,
      observation: this.shownId,
      generation: this.generation,
      frames: this.frames.length,
    };
    try {
      const state = await (await request("page/state", query, { signal: this.poll.signal })).json();
      this.heardAt = Date.now() / 1000;
      this.report(false, "Live");
      return state;
    } catch (error) {
      if (this.poll.signal.reason === "another observation") return;
      const refusal =
        error instanceof TypeError || error instanceof DOMException ? "" : ` (${messageOf(error)})`;
      const since = this.heardAt ? `Stale since ${clock(this.heardAt)} UT` : "Not connected";
      this.report(true, `${since}${refusal}. Reconnecting`);
      this.edition = 0;
      await sleep(RETRY_MS);
    } finally {
      clearTimeout(timer);
    }
  }

  private report(stale: boolean, text: string): void {
    document.body.classList.toggle("stale", stale);
    setText(byId("link"), text);
  }

  private choose(id: string): boolean {
    if (id === this.shownId) return false;
    this.shownId = id;
    this.edition = 0;
    this.frames = [];
    return true;
  }

  private take(state: State): void {
    const { observations } = state;
    const observation = observations.find(({ id }) => id === this.shownId);
    if (!observation && location.hash) history.replaceState(null, "", location.pathname);
    // Unless the observer has picked one, the page follows its detector to each new observation.
    const candidates = observations.filter(
      ({ id, detector }) => !observation || (detector === observation.detector && !this.known.has(id)),
    );
    this.known = new Set(observations.map(({ id }) => id));
    const newest = candidates.sort((a, b) => b.updated - a.updated)[0];
    if (newest && !location.hash && this.choose(newest.id)) return;

    this.edition = state.edition;
    this.generation = observation?.generation ?? 0;
    this.frames.length = observation ? state.firstFrame : 0;
    for (const frame of state.frames) this.frames.push(frame);
    try {
      this.show(state, observation && { observation, kind: state.kind, frames: this.frames });
    } catch (error) {
      // A fault in one view must not end the polling.
      reportError(error);
    }
  }
}
