import { CircleAlert, X } from "lucide-react";
import { Fragment, useEffect } from "react";
import { useConnection } from "./api/request";
import { Canvas } from "./canvas/Canvas";
import { installShortcuts } from "./commands/shortcuts";
import { FileDrop } from "./shell/FileDrop";
import { MissingExtrasBanner } from "./shell/InstallExtra";
import { SaveErrorBanner } from "./shell/SaveErrorBanner";
import { Sidebar } from "./shell/Sidebar";
import { StatusBar } from "./shell/StatusBar";
import { Timeline } from "./shell/Timeline";
import { Toolbar } from "./shell/Toolbar";
import { Home, UnauthorizedPage } from "./start/Home";
import { useDocument } from "./state/document";
import { useOverlay } from "./state/overlay";
import { usePreferences } from "./state/preferences";
import { dismissToast, useToasts } from "./state/toasts";
import { IconButton } from "./widgets/IconButton";
import { Windows } from "./windows/Windows";

function Screen() {
  const isOpen = useDocument(({ name }) => name !== null);
  const openCount = useDocument((document) => document.openCount);
  const isUnauthorized = useConnection(({ state }) => state === "unauthorized");
  if (isOpen) return <Editor key={openCount} />;
  return isUnauthorized ? <UnauthorizedPage /> : <Home />;
}

function Overlay() {
  const { overlay, serial } = useOverlay();
  return <Fragment key={serial}>{overlay}</Fragment>;
}

export function App() {
  return (
    <>
      <Screen />
      <Overlay />
      <FileDrop />
      <Toasts />
    </>
  );
}

function Toasts() {
  const toasts = useToasts((state) => state.toasts);
  return (
    <section className="toasts" aria-label="Messages" aria-live="polite">
      {toasts.map((shown) => (
        <div key={shown.text} className="toast">
          {shown.tone === "error" && <CircleAlert />}
          <span>{shown.text}</span>
          <IconButton icon={X} label="Dismiss" onClick={() => dismissToast(shown)} />
        </div>
      ))}
    </section>
  );
}

function Editor() {
  const sidebar = usePreferences((preferences) => preferences.sidebar);
  const timeline = usePreferences((preferences) => preferences.timeline);
  useEffect(installShortcuts, []);
  return (
    <div className="editor">
      <Toolbar />
      {sidebar && <Sidebar />}
      <main>
        <SaveErrorBanner />
        <MissingExtrasBanner />
        <Canvas />
        {timeline && <Timeline />}
        <Windows />
      </main>
      <StatusBar />
    </div>
  );
}
