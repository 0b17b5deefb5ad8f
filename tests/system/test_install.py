"""What `cmake --install` gives. `make test-package` tries the package and the units for real."""

import os
import re
import subprocess

import pytest

from harness import BUILD, ROOT, SANITIZED
from harness.cluster import inherited_env

DAEMONS = ("gateway", "broker", "worker", "egress")


def output(*command, **options):
    return subprocess.check_output(command, text=True, stderr=subprocess.STDOUT, **options)


def install(root):
    env = {**os.environ, "DESTDIR": str(root)}
    output("cmake", "--install", BUILD, "--prefix", "/usr", "--strip", env=env)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    install(folder)
    return folder


def programs(root):
    return sorted([*root.glob("usr/bin/*"), *root.glob("usr/lib/warren/*")])


def flags_of(root, *command):
    text = output(root / "usr/bin" / command[0], *command[1:], "--help")
    return re.findall(r"^  (?:-\w, |    )?(--[a-z0-9-]+)", text, re.M)


def test_every_program_of_the_build_is_installed(root):
    built = [*BUILD.glob("bin/*"), *BUILD.glob("lib/warren/*")]
    assert sorted(path.name for path in programs(root)) == sorted(path.name for path in built)
    for unit in root.glob("usr/lib/systemd/system/*.service"):
        text = unit.read_text()
        assert not re.search(r"@[A-Z]+@", text), unit
        for path in re.findall(r"^Exec\w+=/(\S*warren\S*)", text, re.M):
            assert os.access(root / path, os.X_OK), unit


def test_a_second_installation_keeps_the_settings(tmp_path):
    settings = tmp_path / "etc/warren/warren.conf"
    settings.parent.mkdir(parents=True)
    settings.write_text("pool = 9\n")
    install(tmp_path)
    assert settings.read_text() == "pool = 9\n"


def test_the_settings_file_has_every_setting_and_its_default(root, tmp_path):
    text = (root / "etc/warren/warren.conf").read_text()
    keys = set(re.findall(r"^#?(\w+) =", text, re.M))
    flags = {flag for daemon in DAEMONS for flag in flags_of(root, f"warren-{daemon}")}
    assert {flag[2:].replace("-", "_") for flag in flags} - keys == {"config", "teardown"}

    def check(content):
        (tmp_path / "conf").write_text(content)
        command = [root / "usr/lib/warren/warren-service", "check", "--config", tmp_path / "conf"]
        return subprocess.run(command, env=inherited_env(), capture_output=True, text=True)

    assert check(re.sub(r"^#(?=\w+ =)", "", text, flags=re.M)).returncode == 0
    refused = check(text.replace("#pool_max =", "pool_mx ="))
    line = text[: text.index("#pool_max =")].count("\n") + 1
    assert refused.returncode == 2
    assert f"line {line}: `pool_mx` is not a setting; did you mean `pool_max`?" in refused.stderr


@pytest.mark.parametrize(
    ("page", "command"),
    [
        ("man1/warren.1", ["warren", "job", "submit"]),
        ("man1/warren.1", ["warren", "up"]),
        *((f"man8/warren-{daemon}.8", [f"warren-{daemon}"]) for daemon in DAEMONS),
        ("man5/warren.conf.5", None),
    ],
)
def test_manual_pages_render_and_have_each_flag(root, page, command):
    source = output("zcat", root / f"usr/share/man/{page}.gz")
    assert output("groff", "-man", "-ww", "-z", input=source) == ""
    text = output("groff", "-man", "-Tascii", "-P-cbou", input=source)
    expected = flags_of(root, *command) if command else ["pool_max = N"]
    assert expected
    assert [word for word in expected if word not in text] == []


# Each prints what the script in $1 offers for the line in $2.
SHELLS = {
    "bash-completion/completions/warren": [
        "bash",
        "-c",
        'source "$1"; read -ra COMP_WORDS <<<"$2"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _warren;'
        'printf "%s\n" "${COMPREPLY[@]}"',
        "bash",
    ],
    "zsh/vendor-completions/_warren": [
        "zsh",
        "-fc",
        "words=(${=2}); CURRENT=$#words; _files() { };"
        "_describe() { print -rl -- ${(M)${(P)2}:#$words[CURRENT]*} }; run() { source $1 }; run $1",
        "zsh",
    ],
    "fish/vendor_completions.d/warren.fish": [
        "fish",
        "--no-config",
        "-c",
        "source $argv[1]; complete -C $argv[2]",
    ],
}


@pytest.mark.parametrize("script", SHELLS)
def test_shells_complete_commands_and_flags(root, tmp_path, script):
    def offered(line):
        env = {**os.environ, "HOME": str(tmp_path), "PATH": f"{root}/usr/bin:/usr/bin"}
        text = output(*SHELLS[script], root / "usr/share" / script, line, cwd=tmp_path, env=env)
        return re.findall(r"^[\w-]+", text, re.M)

    assert offered("warren susp") == ["suspend"]
    assert offered("warren --json job subm") == ["submit"]
    assert offered("warren job submit --prio") == ["--priority"]
    assert offered("warren up --pool-m") == ["--pool-max"]
    assert offered("warren run -- ls --mem") == []


@pytest.mark.skipif(SANITIZED, reason="sanitizers replace some of these, and name source files")
def test_programs_are_hardened_and_name_no_checkout(root):
    for path in programs(root):
        elf = output("readelf", "--wide", "--headers", "--dynamic", "--dyn-syms", path)
        content = path.read_bytes()
        has = {
            "PIE": re.search(r"Type: +DYN", elf),
            "RELRO": "GNU_RELRO" in elf,
            "binding at the start": "BIND_NOW" in elf,
            "no code that is written to": "TEXTREL" not in elf and " RWE " not in elf,
            "a stack that cannot run": re.search(r"GNU_STACK.* RW  ", elf),
            "no search path": "RUNPATH" not in elf and "RPATH" not in elf,
            "no path of the checkout": f"{ROOT}/".encode() not in content,
        }
        if path.name == "warren-guest":
            has["no need of a loader"] = "INTERP" not in elf and "NEEDED" not in elf
        # The agent is static, so it has no symbols to tell by, and the preloaded library has no
        # buffer to guard.
        if path.name not in ("warren-guest", "warren-preload.so"):
            has["a stack protector"] = "__stack_chk_fail" in elf
        # In a small helper the compiler may prove every call safe, and leave no checked one.
        if path.parent.name == "bin" and path.name != "warren-guest":
            has["FORTIFY"] = re.search(r"__\w+_chk@", elf)
        assert [name for name, is_there in has.items() if not is_there] == [], path.name


@pytest.mark.skipif(SANITIZED, reason="sanitizers replace some of these")
def test_every_source_of_every_program_is_compiled_with_the_hardening_flags():
    """The compiler records its flags in each unit, so this holds for the static agent too."""
    wanted = {
        "-fstack-protector-strong",
        "-fstack-clash-protection",
        "-fcf-protection=full",
        "-ftrivial-auto-var-init=zero",
        "-fno-delete-null-pointer-checks",
        "-fno-strict-overflow",
        "-fno-strict-aliasing",
    }
    for path in [*BUILD.glob("bin/*"), *BUILD.glob("lib/warren/*")]:
        text = output("readelf", "--debug-dump=info", "--dwarf-depth=1", path)
        units = re.findall(r"DW_AT_producer.*: (GNU C.*)\n.*\n.*DW_AT_name.*: (.*)", text)
        ours = {name: set(flags.split()) for flags, name in units}
        assert ours, path.name
        assert {name: wanted - flags for name, flags in ours.items() if wanted - flags} == {}


def test_programs_are_compiled_for_cet():
    """Debian 12's start-up code lacks the mark, which the linker then drops from a program."""
    objects = [
        *BUILD.glob("*/CMakeFiles/warren*/**/*.o"),
        *BUILD.glob("*/*/CMakeFiles/warren*/*.o"),
    ]
    assert len(objects) > len(DAEMONS)
    assert [path for path in objects if "IBT, SHSTK" not in output("readelf", "-n", path)] == []
