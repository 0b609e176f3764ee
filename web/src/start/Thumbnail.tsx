import { prepareFlow } from "../flow/autoLayout";
import { getBoundingBox, getNodeBox } from "../flow/geometry";
import type { StoredFlow } from "../flow/types";
import { findPort, formatEndpoint, getIncomingWires } from "../flow/wires";
import { useCatalog } from "../state/catalog";
import { getGroupIcon, getGroupTint, getTypeTint } from "../widgets/appearance";

const TILE_SIZE = 130;
const MIN_VIEW_SIZE = { width: 1300, height: 520 };

/** A thumbnail of a flow's graph. */
export function Thumbnail({ stored }: { stored: StoredFlow }) {
  const blocks = useCatalog((catalog) => catalog.blocks);
  const flow = prepareFlow(stored, blocks);
  const tiles = new Map(
    flow.nodes.map((node) => [
      node.id,
      { ...getNodeBox(node, blocks), width: TILE_SIZE, height: TILE_SIZE },
    ]),
  );
  const all = getBoundingBox([...tiles.values()]);
  const [width, height] = [
    Math.max(all.width, MIN_VIEW_SIZE.width),
    Math.max(all.height, MIN_VIEW_SIZE.height),
  ];
  const corner = [all.x - (width - all.width) / 2, all.y - (height - all.height) / 2];
  return (
    <svg className="thumbnail" viewBox={[...corner, width, height].join(" ")} aria-hidden="true">
      {flow.nodes.flatMap(getIncomingWires).map(({ from, to }) => {
        const [a, b] = [tiles.get(from.node), tiles.get(to.node)];
        if (!a || !b) return null;
        const [x, y, endY] = [a.x + TILE_SIZE, a.y + TILE_SIZE / 2, b.y + TILE_SIZE / 2];
        return (
          <path
            key={formatEndpoint(from) + formatEndpoint(to)}
            className="wire"
            style={getTypeTint(findPort(flow, blocks, from, "outputs")?.type)}
            d={`M${x} ${y}C${x + 100} ${y} ${b.x - 100} ${endY} ${b.x} ${endY}`}
          />
        );
      })}
      {flow.nodes.map(({ id, block, at: [x, y] }) => {
        const group = blocks.get(block)?.group;
        const Icon = getGroupIcon(group);
        return (
          <g key={id} style={getGroupTint(group)} transform={`translate(${x} ${y})`}>
            <rect className="tile" width={TILE_SIZE} height={TILE_SIZE} rx={32} />
            <Icon x={27} y={27} size={76} />
          </g>
        );
      })}
    </svg>
  );
}
