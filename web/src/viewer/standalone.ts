/** The script of the page that `thinkgraph view` serves and saves, and that Jupyter shows. */

import { downloadAs } from "./download.ts";
import { mountNotice, mountViewer, type Scene, type Viewer } from "./index.ts";

const main = document.querySelector("main") as HTMLElement;
const data = document.getElementById("scene") as HTMLElement;
const embedded: Scene | null = JSON.parse(data.textContent);
data.textContent = "";
// This script ends the page, so the copy has all of it, and nothing of the viewer yet.
const blankPage = document.documentElement.cloneNode(true) as HTMLElement;

function savePage(scene: Scene): void {
  const page = blankPage.cloneNode(true) as HTMLElement;
  const fill = (selector: string, text: string) =>
    page.querySelector(selector)?.replaceChildren(text);
  fill("#scene", JSON.stringify(scene).replaceAll("<", "\\u003c"));
  fill("title", document.title);
  const html = new Blob(["<!doctype html>\n", page.outerHTML], { type: "text/html" });
  downloadAs(html, scene.title, ".html");
}

async function fetchApi(path: string, method = "GET"): Promise<Response> {
  const response = await fetch(`api/${path}${location.search}`, { method }).catch(() => {
    throw new Error("The server has stopped. Run thinkgraph view again.");
  });
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}

let viewer: Viewer;
let layoutCount = 0;

/** Shows the frames of the server's layout until it ends, or until another replaces it. */
async function streamFrames(): Promise<void> {
  const layout = ++layoutCount;
  for (let done = 0, total = 1; done < total;) {
    const frame = await fetchApi(`frame/${done}`);
    const positions = new Float32Array(await frame.arrayBuffer());
    if (layout !== layoutCount) return;
    [done, total] = [Number(frame.headers.get("x-done")), Number(frame.headers.get("x-total"))];
    viewer.show(positions, total ? done / total : 1);
    await new Promise(requestAnimationFrame);
  }
}

async function switchMethod(method: string): Promise<void> {
  await fetchApi(`method/${method}`, "POST");
  await streamFrames();
}

async function streamFromServer(): Promise<void> {
  viewer = mountNotice(main, "Laying out the network…");
  try {
    const scene: Scene = await (await fetchApi("scene")).json();
    document.title = scene.title;
    viewer.destroy();
    viewer = mountViewer(main, { scene, savePage, switchMethod, isStreaming: true });
    main.querySelector<HTMLElement>("[tabindex]")?.focus({ focusVisible: false });
    await streamFrames();
  } catch (error) {
    viewer.destroy();
    mountNotice(main, error instanceof Error ? error.message : String(error));
  }
}

// While no element has the focus, as after loading, the viewer would not receive its shortcuts.
document.addEventListener("keydown", (event) => {
  if (event.target !== document.body) return;
  const canvas = main.querySelector<HTMLElement>("[tabindex]");
  if (canvas?.dispatchEvent(new KeyboardEvent("keydown", event)) === false) event.preventDefault();
});

if (embedded) mountViewer(main, { scene: embedded, savePage });
else streamFromServer();
