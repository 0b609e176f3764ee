import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from thinkgraph.blocks import extras
from thinkgraph.server.studio import installer
from thinkgraph.server.studio.events import EventBroadcaster


@pytest.mark.parametrize("name", ["requests", "thinkgraph", "torch==1", "--upgrade"])
def test_only_a_listed_extra_can_be_installed(studio, name):
    assert studio.api.post(f"/extras/{name}/install").status_code == 404


@pytest.mark.parametrize(
    ("has_pip", "has_uv", "expected"),
    [
        (True, True, ["-m pip install"]),
        (False, True, ["pip install --python"]),
        (False, False, ["-m ensurepip", "-m pip install"]),
    ],
)
def test_the_command_uses_an_installer_that_exists(monkeypatch, has_pip, has_uv, expected):
    monkeypatch.setattr(extras, "find_spec", lambda name: has_pip)
    monkeypatch.setenv("UV", sys.executable if has_uv else "absent-uv")
    for name, extra in extras.EXTRAS.items():
        commands = extras.build_install_commands(name)
        assert all(part in " ".join(c) for part, c in zip(expected, commands, strict=True))
        assert commands[-1][-1].startswith(extra.modules[0])
        assert not any(word.startswith("thinkgraph") for word in commands[-1])


def test_an_extra_installed_in_a_terminal_is_detected_once(monkeypatch):
    installed, calls = set(), []
    monkeypatch.setattr(installer, "is_extra_installed", installed.__contains__)
    service = installer.ExtraInstaller(EventBroadcaster(), lambda: calls.append(set(installed)))
    service.detect_changes()
    installed.add("torch")
    service.detect_changes()
    service.detect_changes()
    assert calls == [{"torch"}]


def test_a_failed_installation_shows_its_output_and_can_be_retried(monkeypatch, tmp_path):
    marker, calls = tmp_path / "installed", []
    scripts = iter(["print('Resolving'); exit('No space left')", f"open({str(marker)!r}, 'x')"])
    monkeypatch.setattr(installer, "is_extra_installed", lambda extra: marker.exists())
    monkeypatch.setattr(
        installer, "build_install_commands", lambda _: [[sys.executable, "-uc", next(scripts)]]
    )

    async def install_twice():
        events, outcomes = EventBroadcaster(), []
        service = installer.ExtraInstaller(events, lambda: calls.append("installed"))
        task = asyncio.create_task(service.serve())
        with events.subscribe() as queue:
            for _ in range(2):
                service.submit("onnx")
                service.submit("onnx")  # A double click starts one installation.
                while (extra := service.describe_extras()[-1])["state"] == "installing":
                    assert json.loads(await asyncio.wait_for(queue.get(), 60))["what"] == "extras"
                outcomes.append((extra["state"], extra["output"]))
        task.cancel()
        return outcomes

    # A browser test may have left an event loop running on the main thread.
    with ThreadPoolExecutor(1) as pool:
        outcomes = pool.submit(asyncio.run, install_twice()).result(timeout=120)
    assert outcomes == [("failed", ["Resolving", "No space left"]), ("installed", [])]
    assert calls == ["installed"]
