"""The pages of the manual, as examples to run and links to follow. See CONTRIBUTING.md."""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from markdown_it import MarkdownIt

from harness import ROOT

PAGES = sorted(
    path for pattern in ("*.md", "docs/*.md", "examples/*.md") for path in ROOT.glob(pattern)
)
MARKER = re.compile(r"<!-- (given|file|not run): (.+) -->\s*")


@dataclass
class Step:
    """Shell commands, and what they must print if the page shows that."""

    line: int
    script: str
    shown: list[str] | None = None
    section: int = 0  # how many headings stand above it

    @property
    def must_fail(self) -> bool:
        return self.shown is not None and "# fails" in self.script


@dataclass
class Unrun:
    line: int
    language: str
    text: str


@dataclass
class Page:
    steps: list[Step] = field(default_factory=list)
    unrun: list[Unrun] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    anchors: set[str] = field(default_factory=set)

    def add_heading(self, text: str) -> None:
        """GitHub's anchor for it."""
        anchor = stem = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
        repeats = 0
        while anchor in self.anchors:
            repeats += 1
            anchor = f"{stem}-{repeats}"
        self.anchors.add(anchor)

    def add_step(self, line: int, script: str, shown: list[str] | None = None) -> None:
        self.steps.append(Step(line, script, shown, len(self.anchors)))

    def add_transcript(self, first_line: int, text: str) -> None:
        if not text.startswith("$ "):
            self.faults.append(f"line {first_line}: a `console` block begins with `$ `")
            return
        for number, line in enumerate(text.splitlines(), first_line + 1):
            if line.startswith("$ "):
                self.add_step(number, line[2:], shown := [])
            elif line.startswith("> ") and not shown:
                self.steps[-1].script += "\n" + line[2:]
            else:
                shown.append(line)

    def add_block(self, line: int, language: str, text: str, marker: re.Match[str] | None) -> None:
        kind = marker and marker[1]
        if kind == "not run":
            self.unrun.append(Unrun(line, language, text))
        elif marker and kind == "file":
            self.add_step(line, f"cat > {marker[2]} <<'END_OF_FILE'\n{text}END_OF_FILE")
        elif language == "sh":
            self.add_step(line, text)
        elif language == "console":
            self.add_transcript(line, text)
        else:
            self.faults.append(f"line {line}: this block is not run, and no comment says why")


def read_page(text: str) -> Page:
    page = Page()
    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    marker = None
    for before, token in zip([None, *tokens], tokens, strict=False):
        line = token.map[0] + 1 if token.map else 0
        if token.type in ("fence", "code_block"):
            page.add_block(line, token.info, token.content, marker)
        marker = MARKER.fullmatch(token.content) if token.type == "html_block" else None
        if marker and marker[1] == "given":
            page.add_step(line, marker[2])
        parts = token.children or []
        page.links += [str(part.attrs["href"]) for part in parts if part.type == "link_open"]
        page.links += [str(part.attrs["src"]) for part in parts if part.type == "image"]
        if before and before.type == "heading_open":
            page.add_heading("".join(part.content for part in parts))
    return page


def is_shown(output: str, shown: list[str]) -> bool:
    """`...` is anything within a line or, alone, any number of lines."""
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in shown
    )
    lines = [line.rstrip() + "\n" for line in output.rstrip().splitlines()]
    return re.fullmatch(pattern, "".join(lines)) is not None


def run_steps(steps: list[Step], folder: Path, env: dict[str, str]) -> list[str]:
    """Runs them in one shell, as a reader would. Returns what went otherwise than shown."""
    work = folder / "work"
    work.mkdir()
    script = ["set -o pipefail", "trap 'kill $(jobs -p) 2>/dev/null' EXIT"]
    for number, step in enumerate(steps):
        script += [
            "set -e" if step.shown is None else "set +e",
            f"{{\n{step.script}\n}} >{folder}/{number}.out 2>&1",
            f"echo $? >{folder}/{number}.status",
        ]
    subprocess.run(["bash", "-c", "\n".join(script)], cwd=work, env=env, stdin=subprocess.DEVNULL)

    faults = []
    for number, step in enumerate(steps):
        status, printed = folder / f"{number}.status", folder / f"{number}.out"
        output = printed.read_text(errors="replace") if printed.exists() else ""
        story = f"line {step.line}:\n{step.script}\n--- it printed:\n{output}"
        if not status.exists():
            return [*faults, f"a command failed at {story}"]
        if (int(status.read_text()) != 0) != step.must_fail:
            faults.append(f"the exit status was {status.read_text().strip()} at {story}")
        elif step.shown is not None and not is_shown(output, step.shown):
            faults.append(f"the page shows other output at {story}")
    return faults
