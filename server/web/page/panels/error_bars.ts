import type { Dot, Series } from "./plot";

/** A bar of one `error` to each side of each dot. A gap in the line parts one bar from the next. */
export function errorBars(dots: (Dot & { error: number })[]): Series {
  const ends = dots.flatMap(({ x, y, error }) =>
    [y - error, y + error, Number.NaN].map((end) => ({ x, y: end })),
  );
  return { dots: ends, ink: "quiet", style: "line" };
}
