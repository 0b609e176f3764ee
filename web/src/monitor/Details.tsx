import { X } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { requestJson } from "../api/request";
import { formatInteger } from "../widgets/format";
import { IconButton } from "../widgets/IconButton";
import { type Entry, formatElapsed, formatSeconds, STATES } from "./model";
import { StateIcon } from "./StateWidgets";
import { revealEntry, updateView, useMonitor, useRunTime } from "./store";

const MAX_LINKS = 12;

interface Texts {
  preview: string;
  traceback: string;
  message: string;
  cacheMissReason: string | null;
}

function Section({ title, children }: { title: string; children: ReactNode }) {
  return children ? (
    <section aria-label={title}>
      <h3>{title}</h3>
      {children}
    </section>
  ) : null;
}

/** The selected node's times, value, traceback and neighbours. */
export function Details({ entry }: { entry: Entry }) {
  const { run, tree } = useMonitor();
  const now = useRunTime(false);
  const [texts, setTexts] = useState<Texts | null>(null);
  useEffect(() => {
    let isCurrent = true;
    requestJson<Texts>("GET", `runs/${run?.id}/nodes/${entry.id}`).then(
      (received) => isCurrent && setTexts(received),
      () => {}, // The poller reports a lost connection.
    );
    return () => {
      isCurrent = false;
    };
  }, [run?.id, entry]);
  const { attempts = [], sources = [] } = entry;
  const [start, , worker] = attempts.at(-1) ?? [];
  const facts = {
    State: STATES[entry.state].label,
    Duration: formatElapsed(entry, now),
    Started: start !== undefined && `at ${formatSeconds(Math.max(0, start))}`,
    Worker: !entry.counts && worker,
    Attempts: attempts.length > 1 && attempts.length,
    "Critical path": entry.isCritical && "Yes",
    Progress: texts?.message,
  };
  const siblings = tree.getChildren(entry.parent ?? -1);
  return (
    <aside className="details" aria-label="Selected node">
      <header>
        <StateIcon state={entry.state} />
        <h2>{tree.getPath(entry)}</h2>
        <IconButton icon={X} label="Close" onClick={() => updateView({ selectedId: null })} />
      </header>
      <dl>
        {Object.entries(facts).map(
          ([name, value]) =>
            value && (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{value}</dd>
              </div>
            ),
        )}
      </dl>
      <Section title="Value">{texts?.preview && <pre>{texts.preview}</pre>}</Section>
      <Section title="Cache miss">
        {texts?.cacheMissReason && <p>{texts.cacheMissReason}</p>}
      </Section>
      <Section title={entry.state === "failed" ? "Traceback" : "Last failed attempt"}>
        {texts?.traceback && <pre className="traceback">{texts.traceback}</pre>}
      </Section>
      <Links title="Waits for" entries={sources.flatMap((id) => tree.entries.get(id) ?? [])} />
      <Links
        title="Needed by"
        entries={siblings.filter((other) => other.sources?.includes(entry.id))}
      />
    </aside>
  );
}

function Links({ title, entries }: { title: string; entries: Entry[] }) {
  return (
    <Section title={title}>
      {entries.length > 0 && (
        <div className="links">
          {entries.slice(0, MAX_LINKS).map((entry) => (
            <button key={entry.id} type="button" onClick={() => revealEntry(entry)}>
              <StateIcon state={entry.state} />
              <span>{entry.name}</span>
            </button>
          ))}
          {entries.length > MAX_LINKS && (
            <small>and {formatInteger(entries.length - MAX_LINKS)} more</small>
          )}
        </div>
      )}
    </Section>
  );
}
