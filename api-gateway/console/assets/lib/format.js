// Values, as people read them.

export const MIB = 1024 * 1024;
export const NONE = "–";

export function count(number) {
  return number.toLocaleString("en", { maximumFractionDigits: 1 });
}

export function bytes(size) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), units.length - 1);
  return `${count(size / 1024 ** power)} ${units[power]}`;
}

export function mebibytes(size) {
  return bytes(size * MIB);
}

export function shape({ vcpu, memory_mib }) {
  return `${vcpu} vCPU · ${mebibytes(memory_mib)}`;
}

export function duration(milliseconds) {
  const seconds = Math.max(milliseconds, 0) / 1000;
  if (seconds < 60) {
    return `${count(seconds)} s`;
  }
  const minutes = Math.floor(seconds / 60);
  const text = minutes < 60
    ? `${minutes} min ${Math.floor(seconds % 60)} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return text.replace(/ 0 \w+$/, "");
}

/** How long a finished job or build ran. */
export function runTime({ started_at, finished_at }) {
  return started_at && finished_at ? duration(new Date(finished_at) - new Date(started_at)) : NONE;
}

export function fromNow(time) {
  const minutes = (Date.now() - new Date(time)) / 60_000;
  const units = [[24 * 60, "d"], [60, "h"], [1, "min"]];
  const [size, unit] = units.find(([least]) => Math.abs(minutes) >= least) ?? [];
  if (!unit) {
    return "just now";
  }
  const amount = `${Math.floor(Math.abs(minutes) / size)} ${unit}`;
  return minutes > 0 ? `${amount} ago` : `in ${amount}`;
}

/** Ids begin with a time, so it is their ends that differ. */
export function shortId(id) {
  return `${id.slice(0, id.indexOf("_") + 1)}…${id.slice(-12)}`;
}

export function shortDigest(digest) {
  return digest ? digest.replace("sha256:", "").slice(0, 12) : NONE;
}

/** An argv, as it would be typed into a shell. */
export function commandLine(argv) {
  if (argv.length === 3 && argv[0] === "sh" && argv[1] === "-c") {
    return argv[2];
  }
  const quote = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  return argv.map(quote).join(" ");
}

/** What runs a host's or a sandbox's VMs. */
export function runtimeName({ vmm, accelerator }) {
  const name = vmm === "qemu" ? "QEMU" : capitalize(vmm);
  return accelerator === "kvm" ? `${name} on KVM` : `${name}, emulated: not a security boundary`;
}

export function capitalize(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
