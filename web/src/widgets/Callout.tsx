import { CircleX, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";

const ICONS = { warning: TriangleAlert, error: CircleX };

export function Callout({ tone, children }: { tone: keyof typeof ICONS; children: ReactNode }) {
  const Icon = ICONS[tone];
  return (
    <div className={`callout ${tone}`} role={tone === "error" ? "alert" : undefined}>
      <Icon />
      <div>{children}</div>
    </div>
  );
}
