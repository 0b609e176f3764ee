import type { Block } from "../api/types";

/** Returns the blocks that contain every word of `query`, title matches first. */
export function searchBlocks(blocks: Block[], query: string): Block[] {
  const phrase = query.trim().toLowerCase().replaceAll("_", " ");
  const words = phrase.split(/[\s-]+/);
  const getRank = (block: Block) => {
    const names = [block.title, block.name.replaceAll("_", " ")].map((name) => name.toLowerCase());
    const containsAllWords = (text: string) =>
      words.every((word) => text.toLowerCase().includes(word));
    return [
      names.includes(phrase),
      names.some((name) => name.startsWith(phrase)),
      containsAllWords(names.join(" ")),
      containsAllWords(`${names} ${block.group} ${block.help}`),
    ].indexOf(true);
  };
  return blocks.filter((block) => getRank(block) >= 0).sort((a, b) => getRank(a) - getRank(b));
}

export const getBlockSummary = (block: Block) => block.help.split("\n")[0];
