// A window on a canvas, to pan and zoom by pointer, wheel or keys.

import { h, style } from "../dom.js";
import { button } from "../parts.js";

const MARGIN = 24;
const [FAR, LEGIBLE, LARGEST, STEP] = [0.4, 0.55, 2, 1.25];
const HELP = "Arrows: move · Shift+arrows: pan · + − 0: zoom";

export function viewport(canvas, bounds, signal) {
  let [x, y, scale] = [0, 0, 1];
  let isUntouched = true;
  let wanted = bounds; // what has to stay in sight

  const actions = { "+": () => zoom(STEP), "=": () => zoom(STEP), "-": () => zoom(1 / STEP), 0: fit };
  const tools = h("div", { class: "tools" },
    button("−", actions["-"], { "aria-label": "Zoom out" }),
    button("+", actions["+"], { "aria-label": "Zoom in" }),
    button("Fit", fit),
  );
  const help = h("small", { class: "help" }, HELP);
  const element = h("div", { class: "viewport", onkeydown, onpointerdown, onpointermove, onwheel },
    canvas, help, tools,
  );
  style(element, { "--content": `${bounds.height + 4 * MARGIN}px` });

  function pan(across, down) {
    [x, y, isUntouched] = [x + across, y + down, false];
    style(canvas, { transform: `translate(${x}px, ${y}px) scale(${scale})` });
    canvas.classList.toggle("far", scale < FAR);
  }

  function zoom(factor, atX = element.clientWidth / 2, atY = element.clientHeight / 2) {
    const next = Math.min(LARGEST, Math.max(Math.min(fittingScale(), LEGIBLE), scale * factor));
    const growth = next / scale - 1;
    scale = next;
    pan((x - atX) * growth, (y - atY) * growth);
  }

  function fittingScale() {
    const [width, height] = [element.clientWidth - 2 * MARGIN, element.clientHeight - 2 * MARGIN];
    return Math.min(1, width / bounds.width, height / bounds.height);
  }

  function fit() {
    scale = fittingScale();
    centre(bounds);
  }

  function centre(box) {
    x = element.clientWidth / 2 - (box.x + box.width / 2) * scale;
    y = element.clientHeight / 2 - (box.y + box.height / 2) * scale;
    pan(0, 0);
  }

  function reveal(box) {
    wanted = box;
    const [left, top] = [x + box.x * scale, y + box.y * scale];
    const [right, bottom] = [left + box.width * scale, top + box.height * scale];
    const isInside = right <= element.clientWidth && bottom <= element.clientHeight;
    if (isInside && left >= 0 && top >= 0) return;
    centre(box);
    pan(slack(x, bounds.x, bounds.width, element.clientWidth), 0);
    pan(0, slack(y, bounds.y, bounds.height, element.clientHeight));
  }

  /** How far to move along one axis, so that no room is spent on what lies beyond the graph. */
  function slack(shift, start, length, room) {
    const before = shift + start * scale;
    const after = room - before - length * scale;
    if (before + after > 2 * MARGIN) return (after - before) / 2;
    return Math.max(0, after - MARGIN) - Math.max(0, before - MARGIN);
  }

  /** Shows the whole graph if that is readable, and otherwise its start at a readable size. */
  function open() {
    if (!isUntouched || !element.clientWidth) return;
    scale = Math.max(fittingScale(), LEGIBLE);
    centre(bounds);
    pan(Math.max(0, MARGIN - x - bounds.x * scale), Math.max(0, MARGIN - y - bounds.y * scale));
    if (wanted !== bounds) reveal(wanted);
    isUntouched = true;
  }

  function onkeydown(event) {
    if (!event.ctrlKey && !event.metaKey) actions[event.key]?.();
  }

  let last;

  function onpointerdown(event) {
    last = event;
    if (!event.target.closest("button")) element.setPointerCapture(event.pointerId);
  }

  function onpointermove(event) {
    if (!element.hasPointerCapture(event.pointerId) || !event.isPrimary) return;
    pan(event.clientX - last.clientX, event.clientY - last.clientY);
    last = event;
  }

  /** A pinch on a trackpad comes as Ctrl and the wheel. The wheel alone scrolls the page. */
  function onwheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { left, top } = element.getBoundingClientRect();
    const turn = Math.max(-25, Math.min(25, event.deltaY));
    zoom(STEP ** (-turn / 25), event.clientX - left, event.clientY - top);
  }

  const observer = new ResizeObserver(open);
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
  return { element, pan, reveal };
}
