import { useEffect, useRef } from "react";
import { useFetch } from "../api/useFetch";
import { mountViewer, type Scene } from "../viewer/index.ts";
import { Callout } from "../widgets/Callout";

export default function NetworkView({ path }: { path: string }) {
  const ref = useRef<HTMLDivElement>(null);
  const { data: scene, error } = useFetch<Scene>(`${path}/scene`);
  useEffect(() => {
    const viewer = scene && mountViewer(ref.current as HTMLElement, { scene });
    return () => viewer?.destroy();
  }, [scene]);
  if (error) return <Callout tone="warning">{error}</Callout>;
  return <div className="network" ref={ref} />;
}
