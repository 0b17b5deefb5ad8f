"""The emulated machine. It boots the base image's kernel, so nothing more is downloaded."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Self

from harness import BIN, BUILD, CACHE, ROOT, build_image, wait_until

from .commands import PORTS, run_command
from .shares import outermost, serve

DISK_BYTES = 64 << 30
BOOT_SECONDS = 600
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"

# String instructions that claim to be fast are emulated bytewise.
CPU = "EPYC,+svm,+npt,erms=off,fsrm=off,check=off"

# With this, the machine's clocks advance by a nanosecond for each instruction, and in real time
# only while it is idle. So every timeout in it, Warren's or a test's, stretches by just as much as
# the emulator is slow, or is kept waiting for a CPU.
CLOCK = "shift=0,sleep=on"

# The emulator does not notice that virtiofsd writes to memory. Only the zeroing of each new page
# makes it forget the code that it had translated from there.
KERNEL_LINE = (
    "console=ttyS0 quiet panic=-1 mitigations=off norandmaps cryptomgr.notests init_on_alloc=1 "
    "tsc=reliable tsc_early_khz=1000000 no_timer_check rootfstype=virtiofs root=fixed ro "
    "init=/.host/boot"
)


@dataclass(frozen=True)
class Machine:
    memory_mib: int = 3072
    # The files of its disk. Without them it borrows this machine's /usr and /etc, and its Python.
    root: Path | None = None
    # What becomes its first process, such as systemd. Commands are served either way.
    init: str = ""
    # Of a disk without `root`, which may be "xfs" to have reflinks.
    file_system: str = "ext4"
    # Folders to lend besides the checkout and the base image. Changes to them show in a second.
    shares: Sequence[Path] = ()
    env: Mapping[str, str] = field(default_factory=dict)


class EmulatedHost:
    """`folder` is made for it, and keeps `console.log` afterwards.

    Commands start in the checkout, with Warren's programs on their PATH.
    """

    def __init__(self, folder: Path, machine: Machine) -> None:
        self.folder = folder.resolve()
        self.machine = machine
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        build_image()
        self.folder.mkdir(parents=True)
        try:
            self._start()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def run(self, script: str) -> tuple[int, str]:
        """A script's exit status, and its stdout and stderr. See run_command."""
        output = bytearray()
        status = run_command(self.folder, script, output.extend)
        return status, output.decode(errors="replace")

    def console(self) -> str:
        return (self.folder / "console.log").read_text(errors="replace")

    def _start(self) -> None:
        image = (CACHE / "templates/base").resolve()
        borrowed = [Path("/usr"), Path("/etc"), Path(sys.base_prefix), Path(sys.prefix)]
        fixed = outermost([*borrowed, image])
        tools = [ROOT / "build" / name for name in ("venv", "compat", "s3")]
        live = outermost([ROOT, BUILD, *tools, *self.machine.shares])
        lent = fixed if self.machine.root is None else [image]

        log = self._cleanup.enter_context((self.folder / "console.log").open("ab"))
        self._make_disk()
        self._make_boot_tree(image, lent, live)
        (self.folder / "live").mkdir()
        self._own(serve(self.folder / "fixed", fixed, "always", log))
        self._own(serve(self.folder / "live", live, "auto", log))
        self.process = self._own(self._run_qemu(image, log))

        def is_up() -> bool:
            assert self.process.poll() is None, f"the emulated host ended:\n{self.console()}"
            return "Serving commands" in self.console()

        wait_until(is_up, "the emulated host to boot", BOOT_SECONDS)

    def _own(self, process: subprocess.Popen[bytes]) -> subprocess.Popen[bytes]:
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.kill)
        return process

    def _make_disk(self) -> None:
        disk = self.folder / "disk"
        self._cleanup.callback(disk.unlink)
        with disk.open("wb") as file:
            file.truncate(DISK_BYTES)
        if self.machine.file_system == "xfs" and self.machine.root is None:
            command = ["/usr/sbin/mkfs.xfs", "-q"]
        else:
            command = ["/usr/sbin/mkfs.ext4", "-q", "-O", "^has_journal"]
            command += ["-E", "nodiscard,assume_storage_prezeroed=1"]
            command += ["-d", str(self.machine.root)] if self.machine.root else []
        subprocess.run([*command, disk], check=True)

    def _make_boot_tree(self, image: Path, fixed: list[Path], live: list[Path]) -> None:
        """The root that the kernel mounts, with what `boot` and `serve` read in /.host."""
        tree = self.folder / "fixed"
        own = tree / ".host"
        for name in (".host", "dev", "proc", "mnt"):
            (tree / name).mkdir(parents=True)
        for name in ("bin", "sbin", "lib", "lib64"):
            (tree / name).symlink_to(f"usr/{name}")
        for name in ("boot", "modprobe", "serve"):
            shutil.copy(Path(__file__).with_name(name), own)
        extract = ["cpio", "--extract", "--quiet", "--make-directories", "modules/*"]
        subprocess.run(extract, input=(image / "boot.cpio").read_bytes(), cwd=own, check=True)

        env = {
            "PATH": f"{BIN}:{SYSTEM_PATH}",
            "HOME": "/root",
            "LANG": "C.UTF-8",
            "WARREN_BUILD": str(BUILD),
            "TEST_STOCK_TEMPLATES": "base",
            "WARREN_CACHE": "/var/cache/warren",
            # Emulated, its vector and carry-less instructions are slower than doing without.
            "OPENSSL_ia32cap": "~0x1000020200000000:0",
            "PYTEST_ADDOPTS": "-p no:cacheprovider",
            **self.machine.env,
        }
        recipes = [path for path in (CACHE / "recipes").iterdir() if path.resolve() == image]
        lines = [f"export {name}={shlex.quote(value)}" for name, value in env.items()]
        values = {"checkout": ROOT, "image": image, "init": self.machine.init}
        lines += [f"{name}={shlex.quote(str(value))}" for name, value in values.items()]
        lists = {"fixed": fixed, "live": live, "recipes": recipes}
        lines += [f"{name}=({shlex.join(map(str, paths))})" for name, paths in lists.items()]
        (own / "settings").write_text("\n".join([*lines, ""]))

    def _run_qemu(self, image: Path, log: IO[bytes]) -> subprocess.Popen[bytes]:
        memory = f"{self.machine.memory_mib}M"
        # With a second CPU, nested guests now and then hang or panic.
        options = [
            ("-machine", "q35,memory-backend=ram,sata=off,smbus=off"),
            ("-accel", "tcg"),
            ("-cpu", CPU),
            ("-smp", "1"),
            ("-icount", CLOCK),
            ("-m", memory),
            ("-object", f"memory-backend-memfd,id=ram,size={memory},share=on"),
            ("-kernel", str(image / "vmlinux")),
            ("-append", KERNEL_LINE),
            ("-display", "none"),
            ("-serial", "stdio"),
            ("-drive", "file=disk,format=raw,if=virtio,cache=unsafe,discard=unmap"),
            (
                "-drive",
                f"file={image}/system.erofs,format=raw,if=virtio,readonly=on,file.locking=off",
            ),
            ("-device", "virtio-serial-pci"),
        ]
        for tag in ("fixed", "live"):
            options.append(("-chardev", f"socket,id={tag},path={tag}.sock"))
            options.append(("-device", f"vhost-user-fs-pci,chardev={tag},tag={tag}"))
        for port in (f"port{number}" for number in range(PORTS)):
            options.append(("-chardev", f"socket,id={port},path={port}.sock,server=on,wait=off"))
            options.append(("-device", f"virtserialport,chardev={port}"))
        command = ["setpriv", "--pdeathsig=KILL", "qemu-system-x86_64", "-nodefaults", "-no-reboot"]
        return subprocess.Popen(
            [*command, *(word for option in options for word in option)],
            cwd=self.folder,
            # As a VMM has, so that a terminal's Ctrl-C reaches us first.
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
