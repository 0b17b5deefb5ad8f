import { call, download, request, url } from "../lib/api.js";
import { h, refill } from "../lib/dom.js";
import { NONE, bytes } from "../lib/format.js";
import { button, iconButton, textButton } from "../ui/buttons.js";
import { confirmDialog, showDialog } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { live } from "../ui/live.js";
import { table } from "../ui/table.js";
import { toast, toastError } from "../ui/toast.js";
import { emptyState, notice, timeAgo } from "../ui/widgets.js";

const PREVIEW_BYTES_MAX = 256 * 1024;
const ENTRIES_SHOWN_MAX = 2000;
const FILES_REFRESH_MS = 10_000;
const SYMBOLS = { directory: "folder", symlink: "link" };

const isFolder = (entry) => entry.file_type === "directory";

function preview(content) {
  if (content.length === 0 || content.includes(0)) {
    return emptyState("file", content.length === 0 ? "This file is empty" : "This file is not text");
  }
  const text = new TextDecoder().decode(content.subarray(0, PREVIEW_BYTES_MAX));
  return [
    content.length > PREVIEW_BYTES_MAX && notice(`These are its first ${bytes(PREVIEW_BYTES_MAX)}.`),
    h("pre.preview", { tabindex: 0 }, text),
  ];
}

class FileBrowser {
  #files;
  #folder = "~/";
  #entries = [];
  #trail = h("nav.trail", { "aria-label": "Folder" });
  #view;

  constructor(signal, sandboxId) {
    this.#files = url`/v1/sandboxes/${sandboxId}/files`;
    this.#view = live(signal, {
      everyMs: FILES_REFRESH_MS,
      load: () => this.#load(signal),
      render: ({ entries }) => this.#listing(entries),
    });
    const picker = h("input", { type: "file", multiple: true, hidden: true });
    picker.addEventListener("change", () => {
      this.#upload([...picker.files]);
      picker.value = "";
    });
    const upload = button("Upload", () => picker.click(), { symbol: "upload" });
    this.element = [h("div.card-head", {}, this.#trail, picker, upload), this.#view.element];
  }

  async #load(signal) {
    if (this.#folder === "~/") {
      this.#folder = (await call("POST", `${this.#files}:stat`, { path: "~/" }, { signal })).entry.path;
    }
    const path = this.#folder;
    this.#showTrail();
    const { entries } = await call("POST", `${this.#files}:list`, { path }, { signal });
    return { path, entries };
  }

  #enter(path) {
    this.#folder = path;
    return this.#view.refresh();
  }

  #showTrail() {
    const names = this.#folder.split("/").filter(Boolean);
    const steps = names.map((name, index) =>
      textButton(name, () => this.#enter(`/${names.slice(0, index + 1).join("/")}`)));
    refill(this.#trail, iconButton("folder", "The root folder", () => this.#enter("/")), steps);
  }

  #listing(entries) {
    this.#entries = entries;
    if (entries.length === 0) {
      return emptyState("folder", "This folder is empty");
    }
    const nameCell = (entry) => h("div.cell-title", {},
      textButton([icon(SYMBOLS[entry.file_type] ?? "file"), entry.name], () => this.#open(entry)),
      entry.symlink_target && h("span.quiet", {}, ` → ${entry.symlink_target}`));
    const downloadCell = (entry) => iconButton("download", `Download ${entry.name}`, () => this.#download(entry));
    const columns = [
      { title: "Name", kind: "wide", cell: nameCell },
      { title: "Size", kind: "number", cell: (entry) => (isFolder(entry) ? NONE : bytes(entry.size_bytes)) },
      { title: "Mode", cell: (entry) => h("code", {}, (entry.mode & 0o7777).toString(8).padStart(4, "0")) },
      { title: "Modified", cell: (entry) => timeAgo(entry.modified_at) },
      { title: "Actions", kind: "row-actions", cell: downloadCell },
    ];
    const foldersFirst = entries.toSorted((a, b) => isFolder(b) - isFolder(a));
    return [
      table("Files", columns, foldersFirst.slice(0, ENTRIES_SHOWN_MAX)),
      entries.length > ENTRIES_SHOWN_MAX && notice(`These are the first ${ENTRIES_SHOWN_MAX} of ${entries.length}.`),
    ];
  }

  async #open(entry) {
    if (isFolder(entry)) {
      return this.#enter(entry.path);
    }
    try {
      const body = { path: entry.path, length: PREVIEW_BYTES_MAX + 1 };
      const response = await request("POST", `${this.#files}:read`, { body });
      showDialog({
        title: entry.name,
        isWide: true,
        body: preview(new Uint8Array(await response.arrayBuffer())),
        actions: button("Download", () => this.#download(entry), { symbol: "download" }),
      });
    } catch (error) {
      const mayLeadToFolder = entry.file_type === "symlink" && error.status === 400;
      if (!mayLeadToFolder) {
        throw error;
      }
      await this.#enter(entry.path);
    }
  }

  #download(entry) {
    return isFolder(entry)
      ? download(this.#files + url`/archive?path=${entry.path}`, `${entry.name}.tar`)
      : download(this.#files + url`/content?path=${entry.path}`, entry.name);
  }

  #upload(files) {
    const folder = this.#folder;
    const send = async () => {
      for (const file of files) {
        toast(`Uploading ${file.name}…`);
        await request("PUT", this.#files + url`/content?path=${`${folder}/${file.name}`}`, { body: file });
      }
    };
    const taken = files.filter((file) => this.#entries.some((entry) => entry.name === file.name));
    if (taken.length === 0) {
      send().catch(toastError).finally(this.#view.refresh);
      return;
    }
    confirmDialog({
      title: "Replace what is there?",
      text: `This folder already has ${taken.map((file) => file.name).join(", ")}.`,
      submit: "Replace",
      onSubmit: send,
      onDone: this.#view.refresh,
    });
  }
}

export function filesPanel(signal, sandboxId) {
  return new FileBrowser(signal, sandboxId).element;
}
