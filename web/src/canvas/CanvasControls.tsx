import { Background, MiniMap, type Node, Panel } from "@xyflow/react";
import { Maximize, Workflow, ZoomIn, ZoomOut } from "lucide-react";
import { memo } from "react";
import { CommandButton } from "../commands/CommandButton";
import { COMMANDS } from "../commands/commands";
import { usePreferences } from "../state/preferences";

const getMinimapClass = (node: Node) => `mini-${node.type}`;

/** The background, view buttons, minimap and empty state. An overview needs no minimap. */
export const CanvasControls = memo(({ empty, overview }: { empty: boolean; overview: boolean }) => {
  const minimap = usePreferences((preferences) => preferences.minimap);
  return (
    <>
      {!overview && <Background gap={22} size={1.4} />}
      <Panel position="bottom-left" className="view-tools">
        <CommandButton icon={ZoomOut} command={COMMANDS.zoomOut} />
        <CommandButton icon={ZoomIn} command={COMMANDS.zoomIn} />
        <CommandButton icon={Maximize} command={COMMANDS.fit} />
        <CommandButton icon={Workflow} command={COMMANDS.autoLayout} />
      </Panel>
      {minimap && !empty && !overview && (
        <MiniMap
          pannable
          zoomable
          ariaLabel="Minimap"
          nodeClassName={getMinimapClass}
          style={{ width: 150, height: 96 }}
        />
      )}
      {empty && (
        <div className="empty-canvas">
          <Workflow />
          <h2>An empty canvas</h2>
          <p>
            Drop a CSV or Excel file here to get a scored model.
            <br />
            Or double-click to add a block, or drag one from the palette.
          </p>
        </div>
      )}
    </>
  );
});
