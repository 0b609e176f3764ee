import { create } from "zustand";
import { persist } from "zustand/middleware";

export type Theme = "light" | "dark";

export const usePreferences = create(
  persist(
    () => ({
      theme: null as Theme | null,
      sidebar: true,
      minimap: true,
      timeline: false,
      autoRun: false,
      openGroups: ["Data"],
    }),
    {
      name: "preferences",
      version: 1,
      // Auto-run is not persisted: opening a flow must not run it.
      partialize: ({ autoRun, ...persisted }) => persisted,
    },
  ),
);

export function togglePreference(name: "sidebar" | "minimap" | "timeline" | "autoRun") {
  usePreferences.setState({ [name]: !usePreferences.getState()[name] });
}

const darkSchemeQuery = matchMedia("(prefers-color-scheme: dark)");
const resolveTheme = (): Theme =>
  usePreferences.getState().theme ?? (darkSchemeQuery.matches ? "dark" : "light");

/** The effective theme: the user's choice, or else the system's. */
export const useTheme = create(resolveTheme);

export function switchTheme() {
  usePreferences.setState({ theme: resolveTheme() === "dark" ? "light" : "dark" });
}

function applyTheme() {
  document.documentElement.dataset.theme = resolveTheme();
  useTheme.setState(resolveTheme(), true);
}

darkSchemeQuery.addEventListener("change", applyTheme);
usePreferences.subscribe(applyTheme);
applyTheme();
