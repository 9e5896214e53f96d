// Which observation the page shows. Its address always names that one, so a copy of the address opens the same.
// Whether the page goes on to later observations is kept in the browser's history, and is not copied.
import type { Observation } from "./api";
import { byId } from "./dom";

const FOLLOWING = "following";
/** For so long, something half typed keeps the page from going on. */
const TYPING_MS = 60_000;

export const linkTo = (id: string) => `#${encodeURIComponent(id)}`;

export class Route {
  private typing?: { field: HTMLInputElement; at: number };

  constructor(private changed: () => void) {
    addEventListener("popstate", () => this.announce());
    addEventListener("input", ({ target }) => {
      if (target instanceof HTMLInputElement && target.form) this.typing = { field: target, at: Date.now() };
    });
    addEventListener("submit", () => {
      this.typing = undefined;
    });
    byId("follow").onclick = () => {
      history.replaceState(this.following ? null : FOLLOWING, "");
      this.announce();
    };
  }

  get id(): string {
    try {
      return decodeURIComponent(location.hash.slice(1));
    } catch {
      return location.hash.slice(1);
    }
  }

  get following(): boolean {
    return this.id === "" || history.state === FOLLOWING;
  }

  /** Back leads to the one that is shown now, and stays there. */
  go(id: string): void {
    const state = this.following ? FOLLOWING : null;
    if (this.id === "") {
      history.replaceState(state, "", linkTo(id));
    } else {
      history.replaceState(null, "");
      history.pushState(state, "", linkTo(id));
    }
    this.announce();
  }

  /** While following, goes to the observation that took the detector's latest frame. Says whether it did. */
  follow(observations: Observation[]): boolean {
    byId("follow").setAttribute("aria-pressed", String(this.following));
    const typing = this.typing?.field.value && Date.now() - this.typing.at < TYPING_MS;
    if (!this.following || typing) return false;
    const shown = observations.find(({ id }) => id === this.id);
    const later = observations.filter(
      ({ detector, updated }) => !shown || (detector === shown.detector && updated > shown.updated),
    );
    const latest = later.sort((a, b) => b.updated - a.updated)[0];
    if (latest) this.go(latest.id);
    return latest !== undefined;
  }

  private announce(): void {
    byId("follow").setAttribute("aria-pressed", String(this.following));
    this.changed();
  }
}
