// A run's graph: a button for each node, over a drawing of the edges.

import { fill, h, makeTabStop, style, svg } from "../dom.js";
import { icon, wordFor } from "../status.js";
import { NODE, boundsOf, edgePath, neighbour, toolPath } from "./geometry.js";
import { statsSwitch } from "./stats.js";
import { tally } from "./tally.js";
import { viewport } from "./viewport.js";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const PAN_STEP = 80;
const UNTOUCHED = { status: "idle", executions: 0 };
const UNREAD = { status: "unknown", executions: 0 };

export function graphPart({ graph, select, signal }) {
  const nodes = new Map(graph.nodes.map((node) => [node.id, { ...node, button: nodeButton(node) }]));
  const all = [...nodes.values()];
  const edges = graph.edges.map((edge) => {
    const { source_port: from, target_port: into } = edge;
    const [source, target] = [nodes.get(edge.source), nodes.get(edge.target)];
    const d = (edge.is_tool ? toolPath : edgePath)(source, target, all);
    const isLoop = into === "loop_back" || edge.breaks;
    const kind = edge.is_tool ? "tool" : from === "error" ? "error" : isLoop ? "loop" : null;
    const title = svg("title", {}, edge.is_tool ? `${source.id} is a tool of ${target.id}` : `${from} → ${into}`);
    return { ...edge, element: svg("path", { class: "edge", d, "data-kind": kind }, title) };
  });
  const canvas = h("div", { class: "canvas", onkeydown },
    svg("svg", { "aria-hidden": true }, arrowhead(), edges.map((edge) => edge.element)),
    all.map((node) => node.button),
  );
  const view = viewport(canvas, boundsOf(all), signal);
  const counts = tally(all, select);
  const stats = statsSwitch(graph.workflow_id, signal, showStats);
  let lookOf; // while the statistics are shown
  makeTabStop(canvas, all[0]?.button);

  function nodeButton({ id, label, node_type_id, x, y }) {
    const box = { left: x, top: y, ...NODE };
    return h("button", {
      type: "button",
      class: "node",
      tabindex: -1,
      title: `${label} (${node_type_id})`,
      style: Object.fromEntries(Object.entries(box).map(([name, size]) => [name, `${size}px`])),
      "data-node": id,
      onclick: () => select(id),
      onfocus: ({ target }) => target.matches(":focus-visible") && view.reveal({ x, y, ...NODE }),
    });
  }

  function onkeydown(event) {
    const direction = DIRECTIONS[event.key];
    if (!direction || event.altKey || event.metaKey) return;
    event.preventDefault();
    if (event.shiftKey) return view.pan(-direction[0] * PAN_STEP, -direction[1] * PAN_STEP);
    const next = neighbour(nodes.get(event.target.dataset.node), all, direction);
    if (!next) return;
    next.button.focus({ preventScroll: true });
    select(next.id);
  }

  function paint(node, { status, executions }) {
    const word = node.is_only_tool && status === "idle" ? "Not called" : wordFor(status);
    const words = word + (executions > 1 ? ` · ${executions} ${node.is_only_tool ? "calls" : "jobs"}` : "");
    if (node.words === words) return;
    Object.assign(node, { words, status });
    node.button.dataset.status = status;
    draw(node);
  }

  function draw({ id, label, status, words, button }) {
    const [name, look] = [h("b", {}, label || id), lookOf?.(id)];
    delete button.dataset.stats;
    if (!look) return fill(button, icon(status), name, h("span", {}, words));
    button.dataset.stats = look.kind;
    style(button, { "--heat": look.heat });
    fill(button, name, look.lines.map((line) => h("span", {}, line)));
  }

  function showStats(looks) {
    lookOf = looks;
    all.forEach(draw);
  }

  function update(run) {
    for (const node of all) paint(node, run.nodes.get(node.id) ?? UNTOUCHED);
    const hasRun = (id) => run.nodes.get(id)?.executions > 0;
    for (const { source, source_port, target, is_tool, element } of edges) {
      const hasFailed = !is_tool && nodes.get(source).status === "failed";
      const isTaken = hasRun(source) && hasRun(target) && hasFailed === (source_port === "error");
      element.classList.toggle("taken", isTaken);
    }
    counts.update();
  }

  function mark({ nodeId }) {
    const node = nodes.get(nodeId);
    canvas.querySelector("[aria-current]")?.removeAttribute("aria-current");
    if (!node) return; // a migration has removed it
    node.button.ariaCurrent = true;
    makeTabStop(canvas, node.button);
    view.reveal({ x: node.x, y: node.y, ...NODE });
  }

  for (const node of all) paint(node, UNREAD);
  counts.update();
  const attributes = { class: "card flush", "aria-label": "Graph" };
  const element = h("section", attributes, h("div", { class: "graph-head" }, counts.element, stats), view.element);
  return { element, update, select: mark };
}

function arrowhead() {
  const box = { viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 5, markerHeight: 5 };
  const head = svg("path", { d: "M0 0L8 4L0 8z" });
  return svg("marker", { id: "arrowhead", orient: "auto", ...box }, head);
}
