import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import type { Tone } from "../../src/base/html/tones.ts";
import { amount } from "../../src/base/text.ts";
import type { Point } from "../../src/server/schemas/evidence.ts";
import { clock } from "../words.ts";

const HEIGHT = 180;

export interface Line {
  readonly label: string;
  readonly tone: Tone;
  readonly points: readonly Point[];
  readonly value: (point: Point) => number | null;
}

/** A dashed level across the chart. */
interface Level {
  readonly label: string;
  readonly tone: Tone;
  readonly value: number | null | undefined;
}

interface Props {
  readonly title: string;
  readonly note?: string;
  readonly lines: readonly Line[];
  readonly levels?: readonly Level[];
  readonly format: (value: number) => string;
  readonly top?: number;
  /** What to say when there is nothing to draw. */
  readonly none: string;
}

/** A line with the count of runs at the end of each point. */
interface Plotted extends Omit<Line, "value"> {
  readonly xs: number[];
  readonly ys: (number | null)[];
}

function plotted({ value, ...line }: Line): Plotted {
  let runs = 0;
  return { ...line, xs: line.points.map((point) => (runs += point.runs)), ys: line.points.map(value) };
}

export function Chart({ title, note, format, top, none, ...given }: Props): VNode {
  const lines = given.lines.map(plotted).filter(({ ys }) => ys.some((y) => y !== null));
  const levels = (given.levels ?? []).filter(({ value }) => typeof value === "number");
  const frame = useRef<HTMLDivElement>(null);
  const [x, setX] = useState<number>();
  useEffect(
    () => (frame.current ? draw(frame.current, { lines, levels, format, top, onCursor: setX }) : undefined),
    [JSON.stringify([lines, levels])],
  );
  // The legend reads out the point under the cursor, and otherwise the latest.
  const readings = lines.map(({ xs, ys, points, ...line }) => {
    const at = x === undefined ? ys.findLastIndex((y) => y !== null) : xs.findIndex((each) => each >= x);
    return { ...line, value: ys[at], point: points[at] };
  });
  const point = readings[0]?.point;
  return (
    <figure class="card chart">
      <figcaption>
        <h3>{title}</h3>
        {note && <p class="note">{note}</p>}
      </figcaption>
      {lines.length === 0 ? (
        <p class="none note">{none}</p>
      ) : (
        <>
          <div ref={frame} role="img" aria-label={`${title}, by the count of runs`} />
          <ul class="legend">
            {[...readings, ...levels].map(({ label, tone, value }, at) => (
              <li key={label} class={at < readings.length ? tone : `${tone} level`}>
                {label} <strong>{typeof value === "number" ? format(value) : "–"}</strong>
              </li>
            ))}
          </ul>
          <p class="note">
            {point ? `${x === undefined ? "Latest" : "These"} ${amount(point.runs)} runs, to ${clock(point.to)}` : "–"}
          </p>
        </>
      )}
    </figure>
  );
}

interface Drawing extends Pick<Props, "format" | "top"> {
  readonly lines: readonly Plotted[];
  readonly levels: readonly Level[];
  readonly onCursor: (x: number | undefined) => void;
}

function draw(frame: HTMLElement, { lines, levels, format, top, onCursor }: Drawing): () => void {
  const colour = (name: string) => () => getComputedStyle(frame).getPropertyValue(`--${name}`);
  const end = Math.max(...lines.map(({ xs }) => xs.at(-1) ?? 0));
  const axis = { stroke: colour("quiet"), font: "12px system-ui, sans-serif", ticks: { show: false } };
  const data = uPlot.join([
    ...lines.map(({ xs, ys }): uPlot.AlignedData => [xs, ys]),
    ...levels.map(
      ({ value }): uPlot.AlignedData => [
        [0, end],
        [value, value],
      ],
    ),
  ]);
  const chart = new uPlot(
    {
      width: frame.clientWidth,
      height: HEIGHT,
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, points: { show: false } },
      scales: { x: { time: false, range: [0, end] }, y: { range: (_, __, max) => [0, top ?? (max * 1.15 || 1)] } },
      axes: [
        {
          ...axis,
          size: 26,
          grid: { show: false },
          filter: (_, splits) => splits.map((x) => (Number.isInteger(x) ? x : null)),
        },
        { ...axis, grid: { stroke: colour("rule"), width: 1 }, values: (_, splits) => splits.map(format) },
      ],
      series: [
        {},
        ...lines.map(({ tone }) => ({
          stroke: colour(tone),
          width: 2,
          alpha: tone === "quiet" ? 0.45 : 1,
          points: { size: 5, fill: colour(tone) },
        })),
        ...levels.map(({ tone }) => ({ stroke: colour(tone), width: 1.5, dash: [5, 5], points: { show: false } })),
      ],
      hooks: { setCursor: [({ cursor: { idx } }) => onCursor(typeof idx === "number" ? data[0][idx] : undefined)] },
    },
    data,
    frame,
  );
  const resized = new ResizeObserver(() => chart.setSize({ width: frame.clientWidth, height: HEIGHT }));
  const scheme = matchMedia("(prefers-color-scheme: dark)");
  const redraw = (): void => chart.redraw();
  resized.observe(frame);
  scheme.addEventListener("change", redraw);
  return () => {
    resized.disconnect();
    scheme.removeEventListener("change", redraw);
    chart.destroy();
  };
}
