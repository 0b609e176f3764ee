/** The gallery is the repository's examples, bundled when the page is built. */

import { openNewFlow } from "../commands/flows";
import type { StoredFlow } from "../flow/types";
import { getStem } from "../state/flowFiles";
import { run } from "../state/runs";

const FLOWS = import.meta.glob<StoredFlow>("../../../examples/*.flow.json", {
  eager: true,
  import: "default",
});

export interface Template {
  stem: string;
  flow: StoredFlow;
}

/** Simplest first. Templates that are not listed come last. */
const ORDER =
  "penguins classification regression compare tuning clustering text layers network".split(" ");
const getRank = ({ stem }: Template) => (ORDER.includes(stem) ? ORDER.indexOf(stem) : ORDER.length);

export const TEMPLATES: Template[] = Object.entries(FLOWS)
  .map(([path, flow]) => ({
    stem: getStem(path.replace(/.*\//, "")),
    flow,
  }))
  .sort((a, b) => getRank(a) - getRank(b));

/** Copies a template into the workspace, opens it and runs it. */
export async function openTemplate({ stem, flow }: Template) {
  await openNewFlow(stem, flow);
  await run();
}
