// Waits until the server has built the editor, and loads it, which defines the global `FlowDrop`.

import { post, request } from "../console/api.js";
import { fill, h } from "../console/dom.js";
import { button, heading, tell } from "../console/parts.js";

const API = new URL("../api/flowdrop", import.meta.url).href;
const here = (address) => new URL(address, import.meta.url).href;

export const endpoints = () => FlowDrop.createEndpointConfig(API);

export async function loadEditor(main) {
  await untilBuilt(main);
  signItsRequests();
  window.IconifyProviders = { "": { resources: [here("icons")] } }; // and not a public service
  await Promise.all([
    loaded("link", { rel: "stylesheet", href: here("build/flowdrop.css") }),
    loaded("script", { src: here("build/flowdrop.js"), charset: "utf-8" }),
  ]);
}

async function untilBuilt(main) {
  const news = h("p", { class: "muted", role: "status" });
  const card = (title, ...more) => fill(main, h("div", { class: "card notice" }, heading(title), news, more));
  for (let again = false; ; ) {
    const { data } = await post(here(`build?again=${again}`));
    if (data.ready) return;
    tell(news, data.failure ?? data.news);
    if ((again = Boolean(data.failure))) {
      await new Promise((resolve) => card("There is no editor", button("Try again", resolve)));
    } else {
      card("Building the editor, which happens once");
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

/** The editor takes one fixed token, and leaves it off some requests. So the console sends them. */
function signItsRequests() {
  const send = fetch;
  window.fetch = async (address, options = {}) => {
    const isTheEditors = typeof address === "string" && address.startsWith(`${API}/`);
    if (!isTheEditors) return send(address, options);
    try {
      return await request(address, options);
    } catch (error) {
      return Response.json({ error: error.message }, { status: error.status ?? 503 });
    }
  };
}

const loaded = (tag, attributes) =>
  new Promise((onload, reject) => {
    const onerror = () => reject(new Error("The editor's build cannot be loaded."));
    document.head.append(h(tag, { ...attributes, onload, onerror }));
  });
