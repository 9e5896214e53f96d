// How much longer: each target's signal-to-noise ratio, its growth, and the forecast.
import { type Observation, type Position, type Target, insight } from "../api";
import { KeyedList, type Row, attempt, byId, emptyAfter, make, onSubmit, setText } from "../dom";
import { parsePlace, positionText, significant, skyText } from "../format";
import type { Ring } from "../image/map";
import { afterImage, coalesced } from "../pace";
import { mayChange } from "../rights";
import { Plot, type Series } from "./plot";

/** The plot looks no further ahead than this many times the exposure so far. */
const HORIZON = 8;

function growthSeries({ growth, goal, forecast }: Target): { unit: string; series: Series[] } {
  const now = growth.at(-1);
  if (!now) return { unit: "exposure", series: [] };
  const timed = now.exposure > 0;
  const [unit, seconds] = !timed
    ? ["frames", 1]
    : now.exposure < 100
      ? ["exposure, s", 1]
      : ["exposure, min", 60];
  const along = (point: typeof now) => (timed ? point.exposure / seconds : point.frames);
  const present = along(now);
  const {
    framesLeft = 0,
    secondsLeft = 0,
    shortestSeconds = 0,
    longestSeconds = Number.POSITIVE_INFINITY,
  } = forecast;
  const ahead = (time: number) =>
    present * Math.min(HORIZON, 1 + ((time / secondsLeft) * framesLeft) / now.frames);
  const range = secondsLeft > 0 ? [ahead(shortestSeconds), ahead(longestSeconds)] : [];
  const end = 1.05 * (range[1] ?? present);
  const law = Array.from({ length: 41 }, (_, step) => ({
    x: end * (step / 40) ** 2,
    y: (now.snr * Math.sqrt(end / present) * step) / 40,
  }));
  const atGoal = (x: number) => ({ x, y: goal });
  const series: Series[] = [
    { dots: growth.map((point) => ({ x: along(point), y: point.snr })), ink: "accent", style: "dots" },
    { dots: range.filter(() => range[0] < range[1]).map(atGoal), ink: "good", style: "bar" },
    { dots: law, ink: "second", style: "dashes" },
    { dots: [0, end].map(atGoal), ink: "quiet", style: "line" },
  ];
  return { unit, series };
}

export class Targets {
  private observation?: Observation;
  private cards = new KeyedList<Target>(
    byId("targets"),
    ({ name }) => name,
    () => this.createCard(),
  );
  private refresh = coalesced(
    () => this.fetchTargets(),
    () => 300,
  );

  constructor(
    private rings: (rings: Ring[]) => void,
    private listed: (targets: Target[]) => void,
  ) {
    onSubmit(byId("mark"), "mark the target", () => this.mark());
  }

  show(observation: Observation): void {
    if (observation.id !== this.observation?.id) {
      this.draw([]);
      // Pixels are those of one stack, but sky coordinates hold for any.
      const place = byId<HTMLInputElement>("mark-place");
      if (/^\s*x/i.test(place.value)) place.value = "";
    }
    this.observation = observation;
    this.refresh();
  }

  offer(position: Position): void {
    byId<HTMLInputElement>("mark-place").value = positionText(position);
  }

  private get observationId(): string {
    return this.observation?.id ?? "";
  }

  private async mark(): Promise<void> {
    const place = byId<HTMLInputElement>("mark-place");
    const goal = byId<HTMLInputElement>("mark-goal").valueAsNumber;
    const target = { name: "Target", numbered: true as const, goal, ...parsePlace(place.value) };
    await emptyAfter([place], insight("MarkTarget", this.observationId, target));
    this.refresh();
  }

  private async fetchTargets(): Promise<void> {
    await afterImage();
    const id = this.observationId;
    const answer = await insight("ListTargets", id, {}).catch(() => undefined);
    if (id !== this.observationId) return;
    byId("targets").classList.toggle("outdated", !answer);
    if (!answer) return;
    this.draw(answer.targets);
    if (answer.targets.some(({ growthComplete }) => !growthComplete)) this.refresh();
  }

  private draw(targets: Target[]): void {
    this.cards.show(targets);
    this.listed(targets);
    this.rings(
      targets.flatMap(({ position, name }) => (position ? { position, kind: "target", label: name } : [])),
    );
  }

  private createCard(): Row<Target> {
    const [name, ratio, remove] = [make("h3"), make("strong", "ratio"), make("button", "", "Remove")];
    const goal = Object.assign(make("input"), { type: "number", min: "1", step: "any" });
    const [message, progress, figure] = [make("p", "forecast"), make("progress"), make("figure")];
    progress.setAttribute("aria-label", "Share of the exposure that the goal needs");
    const head = make("div", "row", name, make("label", "actions", "S/N ", ratio, " of ", goal), remove);
    const place = make("p", "place quiet small");
    goal.disabled = remove.disabled = !mayChange();
    const element = make("article", "", head, place, message, progress, figure);
    let plot: Plot | undefined;
    let drawn = "";
    const show = (target: Target) => {
      if (JSON.stringify(target) === drawn) return;
      drawn = JSON.stringify(target);
      element.className = `target ${target.forecast.outlook.replace("OUTLOOK_", "").toLowerCase()}`;
      setText(name, target.name);
      setText(ratio, significant(target.snr));
      ratio.classList.toggle("quiet", target.rebuilding);
      setText(message, target.forecast.message);
      progress.value = (Math.max(0, target.snr ?? 0) / target.goal) ** 2;
      if (document.activeElement !== goal) goal.valueAsNumber = target.goal;
      const where = [target.sky && skyText(target.sky), target.position && positionText(target.position)];
      setText(place, where.filter(Boolean).join(" · "));
      goal.onchange = () =>
        attempt("change the goal", async () => {
          // Without a place, a star stays marked as it was.
          const change = { name: target.name, goal: goal.valueAsNumber, range: target.range };
          await insight("MarkTarget", this.observationId, change).catch((error) => {
            goal.valueAsNumber = target.goal;
            throw error;
          });
        });
      remove.onclick = () =>
        attempt("remove the target", () =>
          insight("RemoveTarget", this.observationId, { name: target.name }),
        );
      const { unit, series } = growthSeries(target);
      figure.hidden = series.length === 0;
      // Chart.js needs its canvas to be in the document.
      plot ??= new Plot(figure, { span: [0, 1] });
      plot.caption(`S/N against ${unit}. Dashes: √t. Bar: 80% range`);
      plot.draw(series);
    };
    return { element, show, dispose: () => plot?.dispose() };
  }
}
