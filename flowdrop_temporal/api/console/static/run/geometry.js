// Where things are in a graph. A node's `x` and `y` are its top left corner.

export const NODE = { width: 168, height: 54 };
const DETOUR = 18;

/** The box around the nodes, with room for the edges that go round them. */
export function boundsOf(nodes) {
  if (!nodes.length) return { x: 0, y: 0, ...NODE };
  const [xs, ys] = [nodes.map((node) => node.x), nodes.map((node) => node.y)];
  const [x, y] = [Math.min(...xs), Math.min(...ys) - DETOUR];
  const [right, bottom] = [Math.max(...xs) + NODE.width, Math.max(...ys) + NODE.height + DETOUR];
  return { x, y, width: right - x, height: bottom - y };
}

/**
 * From the source's right side to the target's left. An edge that leads back, or straight through
 * another node, goes round in a lane beside the target's row.
 */
export function edgePath(source, target, nodes) {
  const [x1, y1] = [source.x + NODE.width, source.y + NODE.height / 2];
  const [x2, y2] = [target.x, target.y + NODE.height / 2];
  const [above, below] = [target.y - DETOUR, target.y + NODE.height + DETOUR];
  const isLevel = (node) => Math.abs(node.y - target.y) < NODE.height / 2;
  const isInTheWay = (node) => node.x >= x1 && node.x + NODE.width <= x2 && isLevel(node);
  const curve = (fromX, fromY, toX, toY) => {
    const bend = Math.max(DETOUR, (toX - fromX) / 2);
    return `C${fromX + bend} ${fromY} ${toX - bend} ${toY} ${toX} ${toY}`;
  };
  if (x2 > x1) {
    if (!isLevel(source) || !nodes.some(isInTheWay)) return `M${x1} ${y1}${curve(x1, y1, x2, y2)}`;
    const [from, to] = [x1 + 3 * DETOUR, x2 - 3 * DETOUR];
    return `M${x1} ${y1}${curve(x1, y1, from, above)}H${to}${curve(to, above, x2, y2)}`;
  }
  const lane = source.y + NODE.height < above ? above : below;
  const [right, left] = [x1 + DETOUR * 2, x2 - DETOUR * 2];
  const out = `M${x1} ${y1}C${right} ${y1} ${right} ${lane} ${x1} ${lane}`;
  return `${out}H${x2}C${left} ${lane} ${left} ${y2} ${x2} ${y2}`;
}

/** A tool hangs below or above the node that takes it, which sets its edge apart from the flow. */
export function toolPath(tool, taker, nodes) {
  if (Math.abs(tool.y - taker.y) < NODE.height + DETOUR) return edgePath(tool, taker, nodes);
  const [y1, y2] = tool.y > taker.y ? [tool.y, taker.y + NODE.height] : [tool.y + NODE.height, taker.y];
  const [x1, x2, middle] = [tool.x + NODE.width / 2, taker.x + NODE.width / 2, (y1 + y2) / 2];
  return `M${x1} ${y1}C${x1} ${middle} ${x2} ${middle} ${x2} ${y2}`;
}

/** The nearest node in a direction, where one that is straight ahead counts as nearer. */
export function neighbour(from, nodes, [across, down]) {
  let best = { cost: Infinity };
  for (const node of nodes) {
    const [x, y] = [node.x - from.x, node.y - from.y];
    const ahead = x * across + y * down;
    const cost = ahead + 3 * Math.abs(x * down + y * across);
    if (ahead > 0 && cost < best.cost) best = { cost, node };
  }
  return best.node;
}
