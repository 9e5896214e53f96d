// The link to the daemon: waits for each change, reconnects, and says when what is shown is stale.
import {
  type FocalPlane,
  type Frame,
  type Kind,
  type Observation,
  Refusal,
  type State,
  request,
} from "./api";
import { byId, setText } from "./dom";
import { clock } from "./format";
import { sleep } from "./pace";
import { Recent } from "./recent";
import { learnRights } from "./rights";
import { Route } from "./route";

/** The daemon answers within five seconds even when nothing has changed. */
const PATIENCE_MS = 9000;
const RETRY_MS = 1000;
const ASK_AGAIN = "the question has changed";

export interface Shown {
  observation: Observation;
  kind: Kind;
  frames: Frame[];
  /** Of a camera with several detectors. */
  plane: FocalPlane | null;
}

export class Session {
  readonly route = new Route(() => this.poll.abort(ASK_AGAIN));
  readonly recent = new Recent();
  private shownId = "";
  private wholePlane = false;
  private connected = false;
  private edition = 0;
  private generation = 0;
  private frames: Frame[] = [];
  private heardAt = 0;
  private poll = new AbortController();

  /** `listed` hears of every change to the list, while `show` may skip some. */
  constructor(
    private listed: (state: State) => void,
    private show: (state: State, shown?: Shown) => void,
  ) {
    this.run();
  }

  /** Has the daemon keep the stacks of all the camera's detectors at hand, and not just the shown one. */
  watchPlane(whole: boolean): void {
    if (whole && !this.wholePlane) this.poll.abort(ASK_AGAIN);
    this.wholePlane = whole;
  }

  private async run(): Promise<never> {
    for (;;) {
      // A browser opens only six connections to a host, so a hidden tab gives its own up.
      while (document.hidden)
        await new Promise((wake) => addEventListener("visibilitychange", wake, { once: true }));
      this.choose(this.route.id);
      const state = await this.next();
      if (!state || this.route.id !== this.shownId) continue;
      this.recent.take(state, this.shownId);
      this.listed(state);
      if (this.route.follow(this.recent.all)) continue;
      if (state.edition !== this.edition) this.take(state);
    }
  }

  private async next(): Promise<State | undefined> {
    this.poll = new AbortController();
    const timer = setTimeout(() => this.poll.abort(), PATIENCE_MS);
    const query = {
      seen: this.edition,
      listed: this.recent.edition,
      observation: this.shownId,
      generation: this.generation,
      frames: this.frames.length,
      plane: Number(this.wholePlane),
    };
    try {
      const state = await (await request("page/state", query, { signal: this.poll.signal })).json();
      this.heardAt = Date.now() / 1000;
      if (!this.connected) await learnRights();
      this.report(false, "Live");
      return state;
    } catch (error) {
      if (this.poll.signal.reason === ASK_AGAIN) {
        this.edition = 0;
        return;
      }
      const refusal = error instanceof Refusal ? ` (${error.message})` : "";
      const since = this.heardAt ? `Stale since ${clock(this.heardAt)} UT` : "Not connected";
      this.report(true, `${since}${refusal}. Reconnecting`);
      this.edition = 0;
      await sleep(RETRY_MS);
    } finally {
      clearTimeout(timer);
    }
  }

  private report(stale: boolean, text: string): void {
    this.connected = !stale;
    document.body.classList.toggle("stale", stale);
    setText(byId("link"), text);
  }

  private choose(id: string): void {
    if (id === this.shownId) return;
    this.shownId = id;
    this.edition = 0;
    this.frames = [];
  }

  private take(state: State): void {
    const observation = state.observations.find(({ id }) => id === this.shownId);
    this.edition = state.edition;
    this.generation = observation?.generation ?? 0;
    this.frames.length = observation ? state.firstFrame : 0;
    for (const frame of state.frames) this.frames.push(frame);
    try {
      this.show(
        state,
        observation && { observation, kind: state.kind, frames: this.frames, plane: state.focalPlane },
      );
    } catch (error) {
      // A fault in one view must not end the polling.
      reportError(error);
    }
  }
}
