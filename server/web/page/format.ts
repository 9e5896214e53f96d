import type { Place, Position, Sky } from "./api";

export function fixed(value: number | null | undefined, decimals: number): string {
  return value == null ? "–" : value.toFixed(decimals);
}

export function significant(value: number | null | undefined, digits = 3): string {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size >= 1e7 || (size < 1e-3 && size > 0)) return value.toExponential(digits - 1);
  return size >= 10 ** (digits - 1) ? value.toFixed(0) : value.toPrecision(digits);
}

export function duration(seconds: number): string {
  if (seconds < 100) return `${Number(seconds.toPrecision(2))} s`;
  return seconds < 6000 ? `${Number((seconds / 60).toFixed(1))} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export const count = (number: number, noun: string) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** Such as 03:12:45, in UT. */
export const clock = (unixSeconds: number) => new Date(1000 * unixSeconds).toISOString().slice(-13, -5);

/** Such as 2026-01-15 03:12, in UT. */
export const dateAndTime = (unixSeconds: number) =>
  new Date(1000 * unixSeconds).toISOString().slice(0, -8).replace("T", " ");

export function magnitudeText(magnitude?: number | null, error?: number | null): string {
  if (magnitude == null || error == null) return fixed(magnitude, 2);
  return `${fixed(magnitude, 2)} ± ${fixed(Math.max(0.01, error), 2)}`;
}

export function angleText(arcseconds: number): string {
  const [size, unit] = arcseconds >= 3600 ? [3600, "°"] : arcseconds >= 120 ? [60, "′"] : [1, "″"];
  return `${significant(arcseconds / size)}${unit}`;
}

/** Capitalises the first word, unless it may be a file's name or an option's. */
export const sentence = (text: string) =>
  text.replace(/^[a-z](?=[a-z']*[ ,])/, (first) => first.toUpperCase());

function sexagesimal(value: number, decimals: number): string {
  const seconds = Math.round(3600 * 10 ** decimals * value) / 10 ** decimals;
  const whole = (number: number) => String(Math.floor(number)).padStart(2, "0");
  const rest = (seconds % 60).toFixed(decimals).padStart(decimals + 3, "0");
  return `${whole(seconds / 3600)}:${whole((seconds / 60) % 60)}:${rest}`;
}

export function skyText({ ra, dec }: Sky): string {
  return `${sexagesimal(ra / 15, 3).replace(/^24/, "00")} ${dec < 0 ? "-" : "+"}${sexagesimal(Math.abs(dec), 2)}`;
}

export const positionText = ({ x, y }: Position) => `x ${x.toFixed(1)} y ${y.toFixed(1)}`;

/** Degrees as two numbers, or hours and degrees as six with any of the usual separators. */
export function parseSky(text: string): Sky {
  const fields = text
    .replace(/[−–]/g, "-")
    .replace(/[+-]/g, " $&")
    .split(/[\s,:hmsd°'"′″]+/)
    .filter(Boolean);
  const numbers = fields.map(Number);
  if (numbers.every(Number.isFinite)) {
    if (numbers.length === 2) return { ra: numbers[0], dec: numbers[1] };
    const [hours, minutes, seconds, degrees, arcminutes, arcseconds] = numbers;
    const sixtieths = [minutes, seconds, arcminutes, arcseconds];
    if (numbers.length === 6 && hours >= 0 && sixtieths.every((part) => part >= 0 && part <= 60)) {
      // The sign is read from the text, since -00 is a zero.
      const sign = fields[3].startsWith("-") ? -1 : 1;
      return {
        ra: 15 * (hours + minutes / 60 + seconds / 3600),
        dec: sign * (Math.abs(degrees) + arcminutes / 60 + arcseconds / 3600),
      };
    }
  }
  throw new Error("write RA and Dec as 10:00:28.6 +02:12:21, or in degrees as 150.119 2.206");
}

/** Sky coordinates, or pixels as `positionText` writes them. */
export function parsePlace(text: string): Place {
  const pixels = /^\s*x[\s=]*(-?\d+\.?\d*)[\s,]*y[\s=]*(-?\d+\.?\d*)\s*$/i.exec(text);
  return pixels ? { position: { x: Number(pixels[1]), y: Number(pixels[2]) } } : { sky: parseSky(text) };
}
