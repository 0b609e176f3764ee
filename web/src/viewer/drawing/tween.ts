const DURATION_MS = 450;
const MAX_FRAME_MS = 150;

/** An eased animation. It jumps to its end if frames are slow or reduced motion is preferred. */
export class Tween {
  private step: ((fraction: number) => void) | null = null;
  private started = 0;
  private lastFrame = 0;

  get running(): boolean {
    return this.step !== null;
  }

  start(step: (fraction: number) => void): void {
    const instant = matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.step = step;
    this.lastFrame = performance.now();
    this.started = instant ? -Infinity : this.lastFrame;
  }

  stop(): void {
    this.step = null;
  }

  /** Returns whether anything moved. */
  advance(): boolean {
    const { step } = this;
    const now = performance.now();
    const isSlow = now - this.lastFrame > MAX_FRAME_MS;
    const remaining = isSlow ? 0 : Math.max(1 - (now - this.started) / DURATION_MS, 0);
    this.lastFrame = now;
    if (remaining === 0) this.step = null;
    step?.(1 - remaining ** 3);
    return step !== null;
  }
}
