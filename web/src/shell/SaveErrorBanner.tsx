/** The banner that explains why edits cannot be saved, and offers ways to resolve that. */

import { useConnection } from "../api/request";
import { downloadFlow, duplicateFlow } from "../commands/flows";
import { type SaveError, useSaving } from "../state/autosave";
import { useDocument } from "../state/document";
import { autosaver } from "../state/session";
import { catchAndToast } from "../state/toasts";
import { Callout } from "../widgets/Callout";

type BannerAction = [label: string, action: () => unknown];

function describeSaveError(error: SaveError, name: string): [string, ...BannerAction[]] {
  const copy: BannerAction = ["Save mine as a copy", () => duplicateFlow(name)];
  switch (error.kind) {
    case "conflict":
      return [
        `${name} was changed outside this tab, and both changed ${error.conflicts.slice(0, 3).join(", ")}.`,
        ["Keep mine", () => autosaver?.sync("mine")],
        ["Take the file's", () => autosaver?.sync("theirs")],
      ];
    case "deleted":
      return [
        `${name} was deleted or replaced outside this tab.`,
        ["Save it again", () => autosaver?.restore()],
      ];
    case "unreadable":
      return [`The file was changed outside this tab, and cannot be read. ${error.message}`, copy];
    case "failed":
      return [
        `The flow could not be saved. ${error.message}`,
        ["Download it", () => downloadFlow(name)],
      ];
  }
}

const CONNECTION_MESSAGES = {
  offline:
    "The connection to the studio's server is lost. Your edits are kept in this browser, and saved when it is back.",
  unauthorized:
    "The studio was started again. Open the new link that it printed in the terminal: your edits are kept in this browser until then.",
};

export function SaveErrorBanner() {
  const name = useDocument((document) => document.name ?? "");
  const error = useSaving((saving) => saving.error);
  const trashed = useSaving((saving) => saving.trashed);
  const connection = useConnection(({ state }) => state);
  if (connection !== "online") {
    return (
      <Banner
        text={CONNECTION_MESSAGES[connection]}
        actions={[["Download the flow", () => downloadFlow(name)]]}
      />
    );
  }
  if (!error && trashed) {
    return (
      <Banner
        text={`${name} was moved to the trash. Your edits are saved there.`}
        actions={[["Restore it", () => autosaver?.restore()]]}
      />
    );
  }
  if (!error) return null;
  const [text, ...actions] = describeSaveError(error, name);
  return <Banner text={text} actions={actions} />;
}

function Banner({ text, actions }: { text: string; actions: BannerAction[] }) {
  return (
    <div className="banner" role="alert">
      <Callout tone="warning">
        <span>{text}</span>
        {actions.map(([label, action]) => (
          <button key={label} type="button" onClick={() => catchAndToast(action)}>
            {label}
          </button>
        ))}
      </Callout>
    </div>
  );
}
