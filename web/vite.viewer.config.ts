import { defineConfig } from "vite";

/** The viewer alone, as one script that a page can carry inline. */
export default defineConfig({
  publicDir: false,
  build: {
    outDir: "../src/thinkgraph/layout/viewer/static",
    emptyOutDir: true,
    lib: {
      entry: "src/viewer/standalone.ts",
      name: "thinkgraphViewer",
      formats: ["iife"],
      fileName: () => "viewer.js",
    },
  },
});
