import "../theme.css";
import "../widgets/widgets.css";
import "./monitor.css";
import "./views.css";
import { createRoot } from "react-dom/client";
import { storeTokenFromUrl } from "../api/request";
import { App } from "./App";
import { pollServer } from "./store";

storeTokenFromUrl();
pollServer();
createRoot(document.getElementById("root") as HTMLElement).render(<App />);
