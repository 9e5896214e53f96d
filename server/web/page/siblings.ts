// The detectors that other daemons have of the shown observation's camera. The daemon asks those for the page.
import { type ClusterPlane, type FocalPlane, type Observation, patiently, request } from "./api";
import { KeyedList, byId, make, setText, textList } from "./dom";
import { coalesced } from "./pace";
import { linkTo } from "./route";

const REST_MS = 1000;

export class Siblings {
  /** Stands in for the daemon's own focal plane. */
  plane: FocalPlane | null = null;
  /** Has the other daemons keep their stacks at hand. */
  watched = false;

  private id = "";
  private missing = textList(byId("missing-daemons"));
  private links = new KeyedList<Observation>(
    byId("other-detectors"),
    ({ id }) => id,
    () => {
      const element = make("a");
      const show = ({ id, daemon, detector }: Observation) => {
        element.href = `//${daemon}/${linkTo(id.split("@")[0])}`;
        element.title = `On ${daemon}`;
        setText(element, detector);
      };
      return { element, show };
    },
  );
  private poll = coalesced(
    () => this.ask(),
    () => REST_MS,
  );

  constructor(private changed: () => void) {
    addEventListener("visibilitychange", this.poll);
  }

  /** An empty id for none. */
  show(id: string): void {
    if (id === this.id) return;
    this.id = id;
    if (!this.plane?.parts.some(({ observation }) => observation.id === id)) this.take(null, []);
    this.poll();
  }

  private async ask(): Promise<void> {
    const { id } = this;
    if (!id || document.hidden) return;
    const query = { observation: id, plane: Number(this.watched) };
    // The page's header says when its own daemon does not answer.
    const answer: ClusterPlane | undefined = await request("page/plane", query, patiently())
      .then((response) => response.json())
      .catch(() => undefined);
    if (answer?.siblings !== 0) this.poll();
    if (!answer || id !== this.id) return;
    const [before, plane] = [JSON.stringify(this.plane), answer.siblings > 0 ? answer.focalPlane : null];
    this.take(plane, answer.missing);
    if (JSON.stringify(plane) !== before) this.changed();
  }

  private take(plane: FocalPlane | null, missing: string[]): void {
    this.plane = plane;
    const others = plane?.parts.flatMap(({ observation }) => (observation.daemon ? observation : [])) ?? [];
    this.links.show(others);
    byId("elsewhere").hidden = others.length === 0;
    this.missing.show(missing.map((reason) => `The focal plane may lack detectors: ${reason}.`));
  }
}
