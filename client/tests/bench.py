"""A private machine for one test's agent: a home, a work folder and a bare environment."""

import asyncio
import contextlib
import subprocess
import sys
import uuid
from pathlib import Path

import psutil
from claude_agent_sdk import ClaudeAgentOptions
from harness.server import alive, wait_until
from signoff_client import claude

SIGNOFF_AGENT = Path(sys.executable).with_name("signoff-agent")


class Bench:
    def __init__(self, root, url, token, model, reviewer):
        self.home, self.folder, self.elsewhere = (
            root / name for name in ("home", "work folder", "elsewhere")
        )
        for each in (self.home, self.folder, self.elsewhere):
            each.mkdir()
        self.model, self.reviewer = model, reviewer
        self.goal = f"Tidy up {uuid.uuid4().hex}"
        self.env = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(self.home),
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": model.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "SIGNOFF_URL": url,
            "SIGNOFF_TOKEN": token,
        }
        self._processes = []

    def script(self, *turns):
        self.conversation = self.model.script(self.goal, *turns)
        return self.conversation

    def lines(self, name="log"):
        file = self.folder / name
        return file.read_text().splitlines() if file.exists() else []

    # The library, in this process. The system prompt gives each test a profile of its own.

    def options(self, **options):
        return ClaudeAgentOptions(**{"system_prompt": str(self.home)} | options)

    def starting(self, gate=None, **options):
        return claude.run(self.goal, self.options(**{"cwd": self.folder} | options), gate=gate)

    def run(self, **options):
        return asyncio.run(self.starting(**options))

    async def working(self, gate=None, **options):
        results = []
        await claude.work(self.options(**options), once=True, gate=gate, on_result=results.append)
        return results

    def work(self, **options):
        return asyncio.run(self.working(**options))

    def resume(self, parked, action="approve", options=None, **details):
        self.reviewer.choose(parked.waiting_for, action, **details)
        [result] = self.work(**options or {})
        return result

    # The command, in a process of its own, started outside the work folder.

    def spawn(self, *args, **env):
        return self._spawn([SIGNOFF_AGENT, *map(str, args)], env)

    def spawn_python(self, statement):
        imports = "import asyncio; from claude_agent_sdk import *; from signoff_client import claude"
        return self._spawn([sys.executable, "-c", f"{imports}; {statement}"], {})

    def _spawn(self, command, env):
        process = subprocess.Popen(
            command,
            env=self.env | env,
            cwd=self.elsewhere,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._processes.append(process)
        return process

    def command(self, *args, status=0, **env):
        process = self.spawn(*args, **env)
        out, err = process.communicate(timeout=120)
        assert process.returncode == status, (out, err)
        return err if status else out

    def start_command(self):
        """Returns the call that the run waits for."""
        out = self.command("run", self.goal, "--cwd", self.folder)
        call = self.reviewer.awaited(out.split()[1])
        assert call.url in out
        return call

    def kill(self, process):
        """SIGKILL for a process that this bench started, and for all below it."""
        if process.poll() is None:
            root = psutil.Process(process.pid)
            root.suspend()
            tree = [root, *root.children(recursive=True)]
            for each in tree:
                with contextlib.suppress(psutil.NoSuchProcess):
                    each.kill()
            wait_until(lambda: not alive(tree), "the killed processes to end")
        process.wait()
        process.stdout.close()
        process.stderr.close()

    def close(self):
        for process in self._processes:
            self.kill(process)
