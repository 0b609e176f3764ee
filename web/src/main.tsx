import "./theme.css";
import "./widgets/widgets.css";
import "./shell/shell.css";
import { createRoot } from "react-dom/client";
import { App } from "./App";
import { storeTokenFromUrl, token } from "./api/request";
import { startSession } from "./state/session";

storeTokenFromUrl();
if (token) await startSession();
createRoot(document.getElementById("root") as HTMLElement).render(<App />);
