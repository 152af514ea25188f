// Mends how the playground reads and draws messages, by wrapping the methods of its service.

import { h } from "../console/dom.js";

const LESS_THAN = "\ufdd0"; // Unicode keeps this one free for a program's own use
const TAG_START = /<(?!https?:\/\/[^\s<>]*>)/g; // but not that of <https://a.link>

/** Until `signal` is aborted. `element` holds the playground, and `poll` makes it poll again. */
export function mendMessages(element, { beforeSending, poll, signal }) {
  const service = FlowDrop.playgroundService;
  // The playground believes the last reply. A late one would take a prompt away while it is filled in.
  let latest = Promise.resolve();
  const inOrder = (request) => (latest = latest.then(request, request));
  const wrappers = {
    async getMessages(read, session, since) {
      const reply = await inOrder(() => read(session, since && (startOfOpenTurn() ?? since)));
      if (!FlowDrop.isSessionSelected(session)) return leave(session);
      const data = reply.data.map(drawable);
      closePrompts(data);
      return { ...reply, data };
    },
    async sendMessage(send, session, content, inputs) {
      try {
        await beforeSending();
        return drawable(await inOrder(() => send(session, content, inputs)));
      } catch (error) {
        putBack(element.querySelector(".chat-panel__input"), content);
        throw error;
      }
    },
    async stopExecution(stop, session) {
      await stop(session);
      setTimeout(poll); // the playground now ends its polling, before the turn has ended
    },
  };
  for (const [name, wrapper] of Object.entries(wrappers)) {
    const original = Object.getPrototypeOf(service)[name].bind(service);
    service[name] = (...given) => wrapper(original, ...given);
  }
  const observer = new MutationObserver((changes) => changes.forEach(restoreLessThan));
  observer.observe(element, { childList: true, subtree: true });
  signal.addEventListener("abort", () => observer.disconnect());
}

/** After New Session the playground still polls the old one, and would show its turn in the new. */
function leave(session) {
  const isPolled = FlowDrop.playgroundService.getPollingSessionId() === session;
  return { data: [], sessionStatus: isPolled ? "idle" : undefined };
}

const isOpenPrompt = ({ status, metadata }) => status === "pending" && metadata.interrupt_id;

/** A prompt can close elsewhere. So while one is open, each poll reads its whole turn. */
function startOfOpenTurn() {
  const messages = FlowDrop.getMessages();
  const prompt = messages.find((each) => isOpenPrompt(each) && FlowDrop.isSessionSelected(each.sessionId));
  const opening = prompt && messages.findLast((each) => each.role === "user" && each.sequenceNumber < prompt.sequenceNumber);
  return opening && String(opening.sequenceNumber);
}

/** The playground passes over a message that it has seen, however it has changed. */
function closePrompts(arrived) {
  const closed = new Map(arrived.filter((each) => !isOpenPrompt(each)).map((each) => [each.id, each]));
  const stale = FlowDrop.getMessages().filter((each) => isOpenPrompt(each) && closed.has(each.id));
  if (!stale.length) return;
  FlowDrop.playgroundActions.setMessages(FlowDrop.getMessages().map((each) => closed.get(each.id) ?? each));
  for (const { metadata } of stale) FlowDrop.interruptActions.removeInterrupt(metadata.interrupt_id);
}

/**
 * The playground reads a message as Markdown with HTML in it, so `List<T>` would lose its end, and
 * a `<style>` could swap a gate's buttons. What a person typed is shown as it is. A reply keeps its
 * Markdown, and gets each `<` back once it has been drawn.
 */
function drawable(message) {
  const { role, content, metadata } = message;
  if (role === "user") {
    const { outerHTML } = h("p", { class: "typed" }, content);
    return { ...message, content: outerHTML.replaceAll(/\r\n?|\n/g, "&#10;") }; // an empty line would end the HTML
  }
  const isReply = role === "assistant" && !metadata.interrupt_id;
  return isReply ? { ...message, content: content.replaceAll(TAG_START, LESS_THAN) } : message;
}

function restoreLessThan({ addedNodes }) {
  for (const added of addedNodes) {
    const texts = document.createNodeIterator(added, NodeFilter.SHOW_TEXT);
    for (let text; (text = texts.nextNode()); ) {
      if (text.data.includes(LESS_THAN)) text.data = text.data.replaceAll(LESS_THAN, "<");
    }
  }
}

/** The playground empties its box before it knows whether the message is taken. */
function putBack(box, content) {
  if (!box) return;
  box.value = content;
  box.dispatchEvent(new Event("input", { bubbles: true }));
}
