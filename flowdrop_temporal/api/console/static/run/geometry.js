// Where things are in a graph. A node's `x` and `y` are its top left corner.

export const NODE = { width: 168, height: 54 };
const DETOUR = 22;

/** With room for the edges that go round. */
export function boundsOf(nodes) {
  if (!nodes.length) return { x: 0, y: 0, ...NODE };
  const [xs, ys] = [nodes.map((node) => node.x), nodes.map((node) => node.y)];
  const [x, y] = [Math.min(...xs), Math.min(...ys) - DETOUR];
  const [right, bottom] = [Math.max(...xs) + NODE.width, Math.max(...ys) + NODE.height + DETOUR];
  return { x, y, width: right - x, height: bottom - y };
}

/** From the source's right side to the target's left. An edge that leads back goes round below. */
export function edgePath(source, target) {
  const [x1, y1] = [source.x + NODE.width, source.y + NODE.height / 2];
  const [x2, y2] = [target.x, target.y + NODE.height / 2];
  if (x2 > x1) {
    const bend = Math.max(DETOUR, (x2 - x1) / 2);
    return `M${x1} ${y1}C${x1 + bend} ${y1} ${x2 - bend} ${y2} ${x2} ${y2}`;
  }
  const isBetween = Math.abs(y2 - y1) > NODE.height + DETOUR;
  const lane = isBetween ? (y1 + y2) / 2 : Math.max(y1, y2) + NODE.height / 2 + DETOUR;
  const [right, left] = [x1 + DETOUR * 1.5, x2 - DETOUR * 1.5];
  const out = `M${x1} ${y1}C${right} ${y1} ${right} ${lane} ${x1} ${lane}`;
  return `${out}H${x2}C${left} ${lane} ${left} ${y2} ${x2} ${y2}`;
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
