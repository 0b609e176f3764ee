import { FileUp } from "lucide-react";
import { useEffect, useState } from "react";
import { importFiles } from "../start/fromFile";
import { catchAndToast } from "../state/toasts";

const hasFiles = (event: DragEvent) => event.dataTransfer?.types.includes("Files");

/** Imports files that are dropped anywhere on the page. */
export function FileDrop() {
  const [isDragOver, setDragOver] = useState(false);
  useEffect(() => {
    const listeners = new AbortController();
    const on = (type: "dragover" | "dragleave" | "drop", listener: (event: DragEvent) => void) =>
      addEventListener(
        type,
        (event) => {
          if (!hasFiles(event)) return;
          event.preventDefault();
          listener(event);
        },
        { signal: listeners.signal },
      );
    on("dragover", () => setDragOver(true));
    on("dragleave", (event) => setDragOver(event.relatedTarget !== null));
    on("drop", ({ dataTransfer, clientX, clientY }) => {
      setDragOver(false);
      const below = document.elementsFromPoint(clientX, clientY);
      const target = below.find((element) => element.matches("[data-node]"));
      const files = [...(dataTransfer?.files ?? [])];
      catchAndToast(() => importFiles(files, target?.getAttribute("data-node") ?? ""));
    });
    return () => listeners.abort();
  }, []);
  return (
    isDragOver && (
      <div className="drop-overlay">
        <p>
          <FileUp /> Drop a table, a network or a flow. On a model, a table gets predictions.
        </p>
      </div>
    )
  );
}
