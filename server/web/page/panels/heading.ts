// The shown observation's name, depth and troubles, and the controls that act on all of it.
import { type Observation, address, request } from "../api";
import { KeyedList, attempt, byId, make, setText, textList } from "../dom";
import { fixed, sentence } from "../format";
import { mayChange } from "../rights";
import type { Shown } from "../session";
import { depthText, framesText, titleOf } from "./night";

const FINISH_LABELS = { open: "Finish", finishing: "Finishing…", finished: "Finish again" };

export class Heading {
  private troubles = textList(byId("troubles"));
  private downloads = new KeyedList<{ observation: string; product: string; format: string }>(
    byId("downloads"),
    ({ product, format }) => `${product}.${format}`,
    () => {
      const element = make("a", "button");
      return {
        element,
        show: (query) => {
          const words = query.product.replaceAll("_", " ").replace(/ 2d$/, ", 2-D");
          element.id = `download-${query.product}${query.format === "csv" ? "-csv" : ""}`;
          element.href = address("download/stack", query);
          element.title = `${words[0].toUpperCase()}${words.slice(1)} (${query.format.toUpperCase()})`;
          // It stands beside the same product's FITS, and the observation's title needs the room.
          setText(element, query.format === "csv" ? "CSV" : element.title);
        },
      };
    },
  );

  /** Offers one picture of all the filters in which the field has been stacked. */
  showFilters({ id, detector, target }: Observation, all: Observation[]): void {
    const same = all.filter((other) => other.detector === detector && other.target === target);
    const stacked = same.filter((other) => other.stacked > 0 && !other.colour && other.wavelength !== null);
    const link = byId<HTMLAnchorElement>("filters");
    link.hidden = new Set(stacked.map(({ wavelength }) => wavelength)).size < 2;
    link.href = address("page/filters", { observation: id });
  }

  show({ observation, plane }: Shown): void {
    const query = { observation: observation.id };
    document.title = `${titleOf(observation)} · Nightjar`;
    // Beside a whole focal plane, the figures and the buttons are still those of one detector.
    setText(byId("title"), `${plane ? `${observation.detector} · ` : ""}${titleOf(observation)}`);
    const facts = [framesText(observation), `FWHM ${fixed(observation.fwhm, 1)} px`, depthText(observation)];
    if (observation.refining && !observation.rebuilding) facts.unshift("refining");
    if (observation.verdict !== "unchecked") facts.push(`checked: ${observation.verdict}`);
    setText(byId("summary"), facts.join(" · "));
    this.troubles.show(observation.troubles.map(sentence));
    const products = observation.stacked === 0 ? [] : observation.products;
    const formatsOf = (product: string) => (product.startsWith("light_curves") ? ["fits", "csv"] : ["fits"]);
    this.downloads.show(
      products.flatMap((product) => formatsOf(product).map((format) => ({ ...query, product, format }))),
    );
    const finish = byId<HTMLButtonElement>("finish");
    setText(finish, FINISH_LABELS[observation.state]);
    finish.disabled = observation.state === "finishing" || !mayChange();
    finish.onclick = () => attempt("finish", () => request("page/finish", query, { method: "POST" }));
  }
}
