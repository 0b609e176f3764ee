import { type Node, type NodeProps, NodeResizeControl, type OnResize } from "@xyflow/react";
import { type ChangeEvent, type KeyboardEvent, memo, useCallback } from "react";
import { updateItem } from "../flow/edits";
import type { Flow } from "../flow/types";
import { editFlow, endUndoStep, useDocument } from "../state/document";
import { resizeNote } from "./changes";
import type { GroupData, NoteData } from "./elements";
import { focusElement, useEditing } from "./viewport";

const focusField = (field: HTMLInputElement | HTMLTextAreaElement | null) => {
  field?.focus({ preventScroll: true });
  if (field instanceof HTMLInputElement) field.select();
  else field?.setSelectionRange(field.value.length, field.value.length);
};

/** The props of a field that edits a note or a group title, until one of `endKeys` is pressed. */
function getEditingProps(id: string, endKeys: string[], onText: (text: string) => void) {
  const end = () => useEditing.setState({ id: null });
  return {
    ref: focusField,
    className: "nodrag nopan nowheel",
    onChange: (event: ChangeEvent<HTMLInputElement | HTMLTextAreaElement>) =>
      onText(event.target.value),
    onBlur: end,
    onKeyDown(event: KeyboardEvent) {
      if (!endKeys.includes(event.key)) return;
      end();
      focusElement(id);
    },
  };
}

/** The field reads the document, since node props are a render late, which would move the caret. */
const useTypedText = (editing: boolean, getText: (flow: Flow) => string | undefined) =>
  useDocument(({ flow }) => (editing && getText(flow)) || "");

export const NoteNode = memo(({ id, data: { note } }: NodeProps<Node<NoteData>>) => {
  const editing = useEditing((state) => state.id === id);
  const text = useTypedText(
    editing,
    ({ notes }) => notes?.find((item) => item.identity === note.identity)?.text,
  );
  const onText = (text: string) =>
    editFlow((flow) => updateItem(flow, "notes", note.identity, { text }), id);
  const onResize: OnResize = useCallback(
    (_, { width, height }) => resizeNote(note.identity, [width, height]),
    [note.identity],
  );
  return (
    <div className="note">
      {editing ? (
        <textarea aria-label="Note" value={text} {...getEditingProps(id, ["Escape"], onText)} />
      ) : (
        <p>{note.text || <i>Double-click to write.</i>}</p>
      )}
      <NodeResizeControl
        minWidth={120}
        minHeight={50}
        onResize={onResize}
        onResizeEnd={endUndoStep}
      />
    </div>
  );
});

export const GroupNode = memo(({ id, data: { group } }: NodeProps<Node<GroupData>>) => {
  const editing = useEditing((state) => state.id === id);
  const title = useTypedText(
    editing,
    ({ groups }) => groups?.find((item) => item.identity === group.identity)?.title,
  );
  const onText = (title: string) =>
    editFlow((flow) => updateItem(flow, "groups", group.identity, { title }), id);
  return (
    <div className="frame">
      <div className="frame-head">
        {editing ? (
          <input
            aria-label="Group title"
            value={title}
            {...getEditingProps(id, ["Escape", "Enter"], onText)}
          />
        ) : (
          group.title
        )}
      </div>
    </div>
  );
});
