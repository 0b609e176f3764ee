import type { Curve } from "../api/types";
import { SERIES_COLORS } from "../widgets/appearance";
import { formatInteger, formatNumber } from "../widgets/format";

/** Longer curves are downsampled. */
const MAX_POINTS = 600;

/** Plain SVG instead of Vega, since it updates many times a second. */
export function LossCurve({ curve }: { curve: Curve }) {
  const stride = Math.ceil(curve.length / MAX_POINTS);
  const steps = [...curve.entries()].filter(
    ([step]) => step % stride === 0 || step === curve.length - 1,
  );
  const lines = [...new Set(steps.flatMap(([, point]) => Object.keys(point)))].map((name) => ({
    name,
    points: steps.flatMap(([step, { [name]: value }]) =>
      typeof value === "number" ? { step, value } : [],
    ),
  }));
  const values = lines.flatMap((line) => line.points.map((point) => point.value));
  if (!values.length) return null;
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const formatPoint = ({ step, value }: { step: number; value: number }) =>
    `${(100 * step) / (curve.length - 1 || 1)},${(100 * (high - value)) / (high - low || 1)}`;
  return (
    <figure className="curve">
      <figcaption>
        {lines.map(({ name, points }, index) => (
          <span key={name} className="dot" style={{ ["--tint" as string]: SERIES_COLORS[index] }}>
            {name} <b>{formatNumber(points.at(-1)?.value ?? Number.NaN)}</b>
          </span>
        ))}
        <span>step {formatInteger(curve.length)}</span>
      </figcaption>
      <div className="curve-axis">
        <span>{formatNumber(high)}</span>
        <span>{formatNumber(low)}</span>
      </div>
      <svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label="Loss curve">
        {lines.map(({ name, points }, index) => (
          <polyline
            key={name}
            points={points.map(formatPoint).join(" ")}
            stroke={SERIES_COLORS[index]}
          />
        ))}
      </svg>
    </figure>
  );
}
