import { create } from "zustand";
import { api } from "../api/routes";
import type { Blocks, FileEntry, FlowEntry } from "../api/types";

/** The server's blocks, and the workspace's flows and files. */
export const useCatalog = create(() => ({
  blocks: new Map() as Blocks,
  blockErrors: [] as string[],
  directory: "",
  flows: [] as FlowEntry[],
  files: [] as FileEntry[],
  uploadLimit: Number.POSITIVE_INFINITY,
}));

export const getBlocks = () => useCatalog.getState().blocks;

export const load = {
  async blocks() {
    const { blocks, errors } = await api.blocks();
    const byName = new Map(blocks.map((block) => [block.name, block]));
    useCatalog.setState({ blocks: byName, blockErrors: errors });
  },
  async flows() {
    useCatalog.setState(await api.flows());
  },
  async files() {
    const { files, upload_limit } = await api.files();
    useCatalog.setState({ files, uploadLimit: upload_limit });
  },
};

export const loadCatalog = () => Promise.all([load.blocks(), load.flows(), load.files()]);
