import { useState } from "react";
import { setOverlay } from "../state/overlay";
import { describeError } from "../state/toasts";
import { Callout } from "./Callout";
import { Dialog } from "./Dialog";

interface Props {
  title: string;
  name: string;
  /** Throws to reject the name. The dialog shows the error's message. */
  onName(name: string): unknown;
}

export function NameDialog({ title, name, onName }: Props) {
  const [text, setText] = useState(name);
  const [error, setError] = useState("");

  async function submit(event: { preventDefault(): void }) {
    event.preventDefault();
    try {
      if (text.trim() !== name) await onName(text.trim());
      setOverlay(null);
    } catch (failure) {
      setError(describeError(failure));
    }
  }

  return (
    <Dialog title={title}>
      <form onSubmit={submit} className="stack">
        <label className="field">
          Name
          <input
            data-first
            required
            maxLength={100}
            value={text}
            onFocus={(event) => event.target.select()}
            onChange={(event) => setText(event.target.value)}
          />
        </label>
        {error && <Callout tone="error">{error}</Callout>}
        <div className="actions">
          <button type="submit" className="primary" disabled={!text.trim()}>
            Rename
          </button>
        </div>
      </form>
    </Dialog>
  );
}
