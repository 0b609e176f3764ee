const COMMAND_KEY = /Mac|iPad/.test(navigator.userAgent) ? "⌘" : "Ctrl";

export const formatKeys = (keys: string) => keys.replace("Mod", COMMAND_KEY);

/** A shortcut such as "Mod+Z", with this platform's modifier key. */
export function Keys({ keys }: { keys: string }) {
  return (
    <span className="keys">
      {formatKeys(keys)
        .split(/\+(?!$)/)
        .map((key) => (
          <kbd key={key}>{key}</kbd>
        ))}
    </span>
  );
}
