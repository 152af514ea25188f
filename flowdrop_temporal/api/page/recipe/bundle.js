import "$lib/styles/base.css";

export * from "$lib/index.ts";
