import { create } from "zustand";

const DURATION_MS = { info: 4000, error: 12000 };

export interface Toast {
  text: string;
  tone: "info" | "error";
}

export const useToasts = create(() => ({ toasts: [] as Toast[] }));

export function dismissToast(dismissed: Toast) {
  useToasts.setState(({ toasts }) => ({ toasts: toasts.filter((shown) => shown !== dismissed) }));
}

export function showToast(text: string, tone: Toast["tone"] = "info") {
  const added = { text, tone };
  const others = useToasts.getState().toasts.filter((shown) => shown.text !== text);
  useToasts.setState({ toasts: [...others.slice(-2), added] });
  setTimeout(() => dismissToast(added), DURATION_MS[tone]);
}

/** Returns the message of the page's own errors. The browser's exceptions go to the console. */
export function describeError(error: unknown): string {
  if (error instanceof Error && error.name === "Error") return error.message;
  console.error(error);
  return "An unexpected error occurred. The browser's console has the details.";
}

/** Runs `action`, and shows any error as a toast. */
export async function catchAndToast(action: () => unknown): Promise<void> {
  try {
    await action();
  } catch (error) {
    showToast(describeError(error), "error");
  }
}
