// Where the catalogue has put the stack, and the zero point of its magnitudes.
import { byId, setText } from "../dom";
import { angleText, count, fixed, significant, skyText } from "../format";
import type { Shown } from "../session";

function placeText({ observation: { solved, scale } }: Shown): string {
  if (!solved) return scale === null ? "No sky coordinates" : `Not solved · ${significant(scale)}″/px`;
  const fit = `${count(solved.stars, "star")} to ${significant(solved.residual, 2)}″`;
  const turn = `PA ${fixed(solved.angle, 1).replace("360.0", "0.0")}°${solved.mirrored ? ", mirrored" : ""}`;
  return [skyText(solved.centre), `${significant(scale)}″/px`, turn, fit].join(" · ");
}

function offsetText({ frames }: Shown): string {
  const { offset_east: east, offset_north: north } = frames.at(-1)?.figures ?? {};
  if (east == null || north == null) return "";
  const way = (offset: number, names: string) =>
    `${angleText(Math.abs(offset))} ${names[offset < 0 ? 1 : 0]}`;
  return `last frame ${way(east, "EW")}, ${way(north, "NS")} of its pointing`;
}

export function showField(shown: Shown): void {
  const { zeroPoint } = shown.observation;
  const facts = [
    placeText(shown),
    zeroPoint !== null && `zero point ${fixed(zeroPoint, 2)}`,
    offsetText(shown),
  ];
  setText(byId("field-facts"), facts.filter(Boolean).join(" · "));
}
