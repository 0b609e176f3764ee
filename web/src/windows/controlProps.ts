import type { Param } from "../api/types";
import type { Upstream } from "./useColumns";

/** The props of every form control. */
export interface ControlProps {
  param: Param;
  /** As the flow holds it, which may be a value that the param does not allow. */
  value: unknown;
  upstream: Upstream;
  labelProps: {
    id: string;
    "aria-labelledby": string;
    "aria-describedby": string;
    "aria-invalid": boolean;
  };
  /** Undefined resets the param to its default. */
  onChange(value: unknown): void;
}
