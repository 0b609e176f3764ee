import { Download } from "lucide-react";
import type { Extra } from "../api/types";
import { useCatalog } from "../state/catalog";
import { useDocument } from "../state/document";
import { installExtra, useExtras } from "../state/extras";
import { catchAndToast } from "../state/toasts";
import { Callout } from "../widgets/Callout";

const MESSAGES = {
  missing: (name: string) => `The ${name} extra is not installed. Install runs this command:`,
  installing: (name: string) => `Installing the ${name} extra…`,
  failed: (name: string) => `The ${name} extra could not be installed with this command:`,
};

/** An extra's install command and Install button, with the installer's progress or error. */
export function InstallExtra({ name, command, state, output }: Extra) {
  if (state === "installed") return null;
  return (
    <Callout tone={state === "failed" ? "error" : "warning"}>
      <section className="install-extra" aria-label={`Install ${name}`}>
        <div className="row">
          <span>{MESSAGES[state](name)}</span>
          <button
            type="button"
            className="primary"
            disabled={state === "installing"}
            onClick={() => catchAndToast(() => installExtra(name))}
          >
            <Download /> Install
          </button>
        </div>
        <code>{command}</code>
        {state === "installing" && <progress aria-label="Installation progress" />}
        {output.length > 0 && <pre>{state === "failed" ? output.join("\n") : output.at(-1)}</pre>}
      </section>
    </Callout>
  );
}

/** A banner for each extra that the open flow needs and that is not installed. */
export function MissingExtrasBanner() {
  const extras = useExtras((state) => state.extras);
  return extras.map(
    (extra) => extra.state !== "installed" && <BannerIfNeeded key={extra.name} {...extra} />,
  );
}

function BannerIfNeeded(extra: Extra) {
  const blocks = useCatalog((catalog) => catalog.blocks);
  const isNeeded = useDocument(({ flow }) =>
    flow.nodes.some((node) => !node.bypass && blocks.get(node.block)?.extra === extra.name),
  );
  return (
    isNeeded && (
      <div className="banner">
        <InstallExtra {...extra} />
      </div>
    )
  );
}
