import { Box3, MOUSE, PerspectiveCamera, Spherical, TOUCH, Vector2, Vector3 } from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";
import type { Viewpoint } from "../scene.ts";
import { Tween } from "./tween.ts";

const FIELD_OF_VIEW = 32;
const FILL_FRACTION = 0.88;

/** A rectangle of the canvas, in CSS pixels. */
export type Area = { x: number; y: number; width: number; height: number };

/** The camera and its controls. */
export class CameraController {
  readonly camera = new PerspectiveCamera(FIELD_OF_VIEW);
  readonly transition = new Tween();
  /** Until the user moves the camera, it keeps the whole network in view. */
  autoFit = true;
  /** The distance from which the whole network fits, and the network's radius. */
  fitDistance = 1;
  boundingRadius = 1;
  private readonly controls: OrbitControls;
  private size = { width: 1, height: 1 };
  /** The part of the canvas that the fixed panels leave free. */
  private area: Area = { x: 0, y: 0, ...this.size };
  private readonly shift = new Vector2();

  constructor(element: HTMLElement, flat: boolean, onChange: () => void) {
    this.camera.position.set(flat ? 0 : 0.22, flat ? 0 : 0.16, 1);
    this.controls = new OrbitControls(this.camera, element);
    this.controls.zoomToCursor = true;
    this.controls.zoomSpeed = 1.6;
    this.controls.enableRotate = !flat;
    if (flat) {
      this.controls.mouseButtons.LEFT = MOUSE.PAN;
      this.controls.touches.ONE = TOUCH.PAN;
    }
    this.controls.addEventListener("change", onChange);
    this.controls.addEventListener("start", () => {
      this.autoFit = false;
      this.transition.stop();
    });
  }

  set enabled(enabled: boolean) {
    this.controls.enabled = enabled;
  }

  get distance(): number {
    return this.controls.getDistance();
  }

  get viewpoint(): Viewpoint {
    const [eye, target] = [this.camera.position.toArray(), this.controls.target.toArray()];
    return { eye, target, shift: this.shift.toArray() };
  }

  set viewpoint({ eye, target, shift }: Viewpoint) {
    if (shift) this.shift.fromArray(shift);
    this.camera.position.fromArray(eye);
    this.controls.target.fromArray(target);
    this.controls.update();
  }

  /** Centres the view right of a panel of `panelWidth` pixels, and above one of `panelHeight`. */
  resize(width: number, height: number, panelWidth: number, panelHeight: number): void {
    this.size = { width, height };
    this.area = { x: panelWidth, y: 0, width: width - panelWidth, height: height - panelHeight };
  }

  /** Recomputes the bounds, after the positions or the canvas size have changed. */
  updateBounds(positions: Float32Array): void {
    const { target, distance, boundingRadius } = this.computeFraming(positions);
    this.fitDistance = distance;
    this.boundingRadius = boundingRadius;
    this.controls.minDistance = distance / 2000;
    this.controls.maxDistance = distance * 8;
    if (this.autoFit && !this.transition.running)
      this.viewpoint = this.getViewpoint(target, distance);
  }

  fit(positions: Float32Array): void {
    const { target, distance } = this.computeFraming(positions);
    this.autoFit = true;
    this.animateTo(target, distance, new Vector2());
  }

  /** Centres `area` on the first of `positions`, at a distance where the others fill half of it. */
  focusOn(positions: Float32Array, area = this.area): void {
    const centre = new Vector3().fromArray(positions);
    const { distance } = this.computeFraming(positions, centre, area);
    const preferredDistance = positions.length > 3 ? distance * 1.7 : this.distance;
    this.autoFit = false;
    this.animateTo(
      centre,
      Math.min(
        Math.max(preferredDistance, this.fitDistance / 60),
        Math.max(this.fitDistance, distance),
      ),
      getCentre(area).sub(getCentre(this.area)),
    );
  }

  zoom(factor: number): void {
    this.autoFit = false;
    this.animateTo(this.controls.target.clone(), this.distance / factor);
  }

  /** Orbits by one step, or pans if `pan` is set or the layout is 2D. */
  step(right: number, up: number, pan: boolean): void {
    const target = this.controls.target.clone();
    const offset = this.camera.position.clone().sub(target);
    if (pan || !this.controls.enableRotate) {
      const step = new Vector3(right, up, 0).applyQuaternion(this.camera.quaternion);
      target.addScaledVector(step, this.distance / 25);
    } else {
      const { radius, phi, theta } = new Spherical().setFromVector3(offset);
      offset.setFromSpherical(new Spherical(radius, phi - up / 8, theta + right / 8).makeSafe());
    }
    this.autoFit = false;
    this.transition.stop();
    this.viewpoint = { eye: offset.add(target).toArray(), target: target.toArray() };
  }

  /** Bring the camera's matrices up to date for a frame. */
  updateMatrices(): void {
    this.camera.near = this.distance / 50;
    this.camera.far = this.distance + 20 * this.fitDistance;
    const { width, height } = this.size;
    const { x, y } = getCentre(this.area).add(this.shift);
    this.camera.setViewOffset(width, height, width / 2 - x, height / 2 - y, width, height);
    this.camera.updateMatrixWorld();
  }

  destroy(): void {
    this.controls.dispose();
  }

  private animateTo(target: Vector3, distance: number, shift = this.shift.clone()): void {
    const startShift = this.shift.clone();
    const [start, startDistance] = [this.controls.target.clone(), this.distance];
    this.transition.start((fraction) => {
      this.shift.lerpVectors(startShift, shift, fraction);
      const between = startDistance + (distance - startDistance) * fraction;
      this.viewpoint = this.getViewpoint(start.clone().lerp(target, fraction), between);
    });
  }

  private getViewpoint(target: Vector3, distance: number): Viewpoint {
    const eye = new Vector3(0, 0, distance).applyQuaternion(this.camera.quaternion).add(target);
    return { eye: eye.toArray(), target: target.toArray() };
  }

  /** The target and distance that fit `positions` in the view, at the current orientation. */
  private computeFraming(positions: Float32Array, centre?: Vector3, area = this.area) {
    const toView = this.camera.quaternion.clone().invert();
    const point = new Vector3();
    const box = new Box3();
    for (let offset = 0; offset < positions.length; offset += 3) {
      box.expandByPoint(point.fromArray(positions, offset).applyQuaternion(toView));
    }
    const middle = centre?.clone().applyQuaternion(toView) ?? box.getCenter(new Vector3());
    const slope = Math.tan((FIELD_OF_VIEW * Math.PI) / 360) * FILL_FRACTION;
    const boundingRadius = box.getSize(point).length() / 2 || 1;
    let distance = boundingRadius;
    for (let offset = 0; offset < positions.length; offset += 3) {
      const { x, y, z } = point.fromArray(positions, offset).applyQuaternion(toView).sub(middle);
      const extent =
        Math.max(Math.abs(x) / area.width, Math.abs(y) / area.height) * this.size.height;
      distance = Math.max(distance, z + extent / slope);
    }
    return { target: middle.applyQuaternion(this.camera.quaternion), distance, boundingRadius };
  }
}

function getCentre({ x, y, width, height }: Area): Vector2 {
  return new Vector2(x + width / 2, y + height / 2);
}
