/** Nodes are points shaded as spheres, and edges are lines between the same vertices. */

/** A node's radius grows more slowly than the zoom, so that zooming separates dense areas. */
export const ZOOM_POWER = 0.62;
export const MIN_RADIUS = 0.85;
export const MAX_RADIUS = 30;
/** A smaller ring would have no visible hole. */
export const MIN_RING_RADIUS = 2.5;

const COMMON = /* glsl */ `
  uniform vec3 background;
  uniform vec2 fog;
  attribute vec3 tint;
  attribute float highlighted;
  varying vec3 baseColor;
  float getFog(float depth) { return clamp((depth - fog.x) * fog.y, 0.0, 1.0); }
`;

export const NODE_SHADERS = {
  vertexShader: /* glsl */ `${COMMON}
    uniform float unitRadius, fitDistance, pixelRatio;
    // A negative radius marks a missing value.
    attribute float radius, visible;
    varying float pixels, strength, hole;
    void main() {
      vec4 viewPosition = modelViewMatrix * vec4(position, 1.0);
      gl_Position = projectionMatrix * viewPosition;
      float depth = max(-viewPosition.z, 1e-9);
      float scaledRadius = abs(radius) * unitRadius * pow(fitDistance / depth, ${ZOOM_POWER});
      float minRadius = radius < 0.0 ? ${MIN_RING_RADIUS} : ${MIN_RADIUS};
      pixels = clamp(scaledRadius, minRadius, ${MAX_RADIUS}.0) * pixelRatio;
      hole = radius < 0.0 ? 0.62 : -1.0;
      gl_PointSize = 2.0 * pixels + 1.0;
      strength = mix(0.14, 1.0 - 0.45 * getFog(depth), highlighted);
      baseColor = tint;
      // Highlighted nodes are drawn in front of the rest, and larger in front of smaller.
      if (abs(gl_Position.z) < gl_Position.w)
        gl_Position.z = 0.49 * gl_Position.z + (0.5 - highlighted - 1e-6 * radius) * gl_Position.w;
      if (visible < 0.5) gl_Position = vec4(2.0, 2.0, 2.0, 1.0);
    }`,
  fragmentShader: /* glsl */ `
    uniform vec3 background;
    varying vec3 baseColor;
    varying float pixels, strength, hole;
    void main() {
      vec2 offset = (gl_PointCoord - 0.5) * (2.0 * pixels + 1.0) / pixels;
      float coverage = clamp((1.0 - length(offset)) * pixels + 0.5, 0.0, 1.0);
      if (coverage < 0.1) discard;
      vec3 normal = vec3(offset, sqrt(max(1.0 - dot(offset, offset), 0.0)));
      float light = max(dot(normal, vec3(-0.37, -0.5, 0.78)), 0.0);
      vec3 sphere = baseColor * (0.7 + 0.36 * light) + 0.16 * pow(light, 14.0);
      vec3 color = mix(baseColor, sphere, clamp(pixels - 1.5, 0.0, 1.0));
      float fill = clamp((length(offset) - hole) * pixels + 0.5, 0.0, 1.0);
      gl_FragColor = vec4(mix(background, color, strength * fill), coverage);
    }`,
};

export const EDGE_SHADERS = {
  vertexShader: /* glsl */ `${COMMON}
    uniform float opacity;
    varying float alpha, bothHighlighted;
    void main() {
      vec4 viewPosition = modelViewMatrix * vec4(position, 1.0);
      gl_Position = projectionMatrix * viewPosition;
      baseColor = mix(tint, vec3(0.55, 0.57, 0.65), 0.25);
      alpha = opacity * (1.0 - 0.65 * getFog(-viewPosition.z));
      bothHighlighted = highlighted;
    }`,
  fragmentShader: /* glsl */ `
    varying vec3 baseColor;
    varying float alpha, bothHighlighted;
    void main() {
      gl_FragColor = vec4(baseColor, bothHighlighted > 0.999 ? alpha : 0.16 * alpha);
    }`,
};

/** WebGL lines are one pixel wide, so a wider edge is a quad. `position` is (end, side), and
 * `style` is (width, highlighted). A negative width marks a missing value, which is dashed. */
export const WIDE_EDGE_SHADERS = {
  vertexShader: /* glsl */ `
    uniform vec2 resolution;
    uniform float opacity, pixelRatio;
    attribute vec3 source, target, tint;
    attribute vec2 style;
    varying vec4 color;
    varying float dashPhase;
    void main() {
      float width = abs(style.x);
      vec4 from = projectionMatrix * modelViewMatrix * vec4(source, 1.0);
      vec4 to = projectionMatrix * modelViewMatrix * vec4(target, 1.0);
      vec2 along = (to.xy / to.w - from.xy / from.w) * resolution;
      vec2 normal = vec2(-along.y, along.x) / max(length(along), 1e-6);
      gl_Position = mix(from, to, position.x);
      gl_Position.xy += position.y * normal * width * pixelRatio / resolution * gl_Position.w;
      if (min(from.w, to.w) <= 0.0) gl_Position = vec4(2.0, 2.0, 2.0, 1.0);
      dashPhase = style.x < 0.0 ? position.x * length(along) / (16.0 * pixelRatio) : 0.0;
      float alpha = min(opacity * (0.4 + 0.3 * width), 0.6) * mix(0.16, 1.0, style.y);
      color = vec4(mix(tint, vec3(0.55, 0.57, 0.65), 0.25), alpha);
    }`,
  fragmentShader: /* glsl */ `
    varying vec4 color;
    varying float dashPhase;
    void main() {
      if (fract(dashPhase) > 0.5) discard;
      gl_FragColor = color;
    }`,
};
