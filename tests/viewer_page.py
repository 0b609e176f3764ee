"""The 3D viewer in a real browser. Any console error, or external request, fails the test."""

# Records the page's draw calls, animation frame requests and labels.
INSTRUMENTATION_SCRIPT = """
window.recorded = { draws: [], frames: 0, labels: [] };
const nextFrame = requestAnimationFrame.bind(window);
const spyOn = (owner, name, record) => {
  const original = owner[name];
  owner[name] = function (...values) { record(...values); return original.apply(this, values); };
};
const [gl, context2d] = [WebGL2RenderingContext.prototype, CanvasRenderingContext2D.prototype];
spyOn(gl, "clear", () => { recorded.draws = []; });
spyOn(gl, "drawArrays", (mode, first, count) => recorded.draws.push(["points", count]));
spyOn(gl, "drawElements", (mode, count) => recorded.draws.push(["lines", count / 2]));
spyOn(window, "requestAnimationFrame", () => recorded.frames++);
spyOn(context2d, "clearRect", () => { recorded.labels = []; });
spyOn(context2d, "fillText", (text, x, y) => recorded.labels.push([text, x, y]));
window.twoFrames = () => new Promise((done) => nextFrame(() => nextFrame(done)));
"""


class ViewerPage:
    def __init__(self, browser, reduced_motion="reduce"):
        self.context = browser.new_context(
            viewport={"width": 900, "height": 560}, reduced_motion=reduced_motion
        )
        self.context.set_default_timeout(120_000)
        self.context.add_init_script(INSTRUMENTATION_SCRIPT)
        self.page = self.context.new_page()
        self.errors, self.requests = [], []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        self.page.on("request", lambda request: self.requests.append(request.url))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.context.close()
        assert not self.errors
        assert all(url.startswith(("file:", "http://127.0.0.1:")) for url in self.requests)

    def open(self, url):
        self.page.goto(url)
        return self.settle()

    def settle(self):
        self.page.evaluate("twoFrames()")
        self.page.locator(".tgv[data-state=settled]").wait_for()
        return self

    def press(self, name):
        self.page.get_by_role("button", name=name).click()
        return self.settle()

    def download(self, button, path):
        with self.page.expect_download() as download:
            self.press(button)
        download.value.save_as(path)
        return download.value.suggested_filename

    def get_recorded(self, name):
        return self.settle().page.evaluate("name => recorded[name]", name)

    def labels(self):
        """Return the start position of each drawn label, by its text."""
        return {text: (round(x), round(y)) for text, x, y in self.get_recorded("labels")}

    def get_color_at(self, x, y):
        self.settle()
        screenshot = self.page.screenshot(clip={"x": x, "y": y, "width": 1, "height": 1})
        return self.page.evaluate(_FIRST_PIXEL, list(screenshot))


_FIRST_PIXEL = """async (png) => {
  const context2d = new OffscreenCanvas(1, 1).getContext("2d");
  context2d.drawImage(await createImageBitmap(new Blob([new Uint8Array(png)])), 0, 0);
  return [...context2d.getImageData(0, 0, 1, 1).data.slice(0, 3)];
}"""
