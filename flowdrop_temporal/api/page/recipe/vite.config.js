// Bundles the editor's sources as flowdrop.js, which defines the global `FlowDrop`, and flowdrop.css.
// build.py copies this folder over the editor's library, and runs Vite there.

import { fileURLToPath } from "node:url";
import { svelte, vitePreprocess } from "@sveltejs/vite-plugin-svelte";

export default {
  plugins: [svelte({ configFile: false, preprocess: vitePreprocess(), onwarn: () => {} })],
  publicDir: false,
  resolve: { alias: { $lib: fileURLToPath(new URL("src/lib", import.meta.url)) } },
  define: { "process.env.NODE_ENV": JSON.stringify("production") },
  esbuild: { legalComments: "eof" },
  build: {
    outDir: "bundle",
    lib: {
      name: "FlowDrop",
      entry: "bundle.js",
      formats: ["iife"],
      fileName: () => "flowdrop.js",
      cssFileName: "flowdrop",
    },
  },
};
