import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  build: {
    outDir: "../src/thinkgraph/server/static",
    emptyOutDir: true,
    rolldownOptions: { input: ["index.html", "monitor.html"] },
    // Charts and the 3D viewer are large, and load only when a result needs them.
    chunkSizeWarningLimit: 1000,
  },
});
