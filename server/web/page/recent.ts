// The observations that the page keeps up with. The daemon sends the newest once, and then only what changes.
import type { Observation, State } from "./api";

/** As kObservationsInPage in the daemon. */
const PAGE = 60;

export class Recent {
  /** The daemon's edition that these are of. */
  edition = 0;
  /** The key at which the older ones begin; empty when there are none. */
  older = "";
  /** Oldest first. Some older ones are among them: the shown one, its target's, and those lately added to. */
  all: Observation[] = [];

  take({ edition, observations, removed, older }: State, shownId: string): void {
    const known = new Map(older === null ? this.all.map((one) => [one.id, one]) : []);
    for (const id of removed) known.delete(id);
    for (const one of observations) known.set(one.id, one);
    const all = [...known.values()].sort((a, b) => (a.key < b.key ? -1 : 1));
    this.edition = edition;
    this.older = older ?? this.older;
    const newer = all.filter(({ key }) => key > this.older);
    if (newer.length > PAGE) this.older = newer[newer.length - PAGE - 1].key;
    const active = new Set([...all].sort((a, b) => b.updated - a.updated).slice(0, PAGE));
    const target = known.get(shownId)?.target;
    const ofTarget = new Set(all.filter((one) => one.target === target).slice(-4 * PAGE));
    this.all = all.filter(
      (one) => one.key > this.older || one.id === shownId || active.has(one) || ofTarget.has(one),
    );
  }

  /** The newest, with any other that is shown or not finished. */
  firstPage(shownId: string): Observation[] {
    return this.all.filter(
      ({ id, key, state }) => key > this.older || id === shownId || state !== "finished",
    );
  }
}
