import { expect, test } from "vitest";
import { getReaderNode, hasTableSuffix } from "../src/flow/starter";

test.each([
  ["sales.CSV", "read_table", true],
  ["sales.csv.zst", "read_table", true],
  ["iris.arff", "read_table", true],
  ["archive.zip", "read_table", false],
  ["karate.gml", "load_network", false],
  ["roads.mtx.tar.bz2", "load_network", false],
  ["churn.model", "load_model", false],
])("%s is read by %s", (path, block, isTable) => {
  expect([getReaderNode(path).block, hasTableSuffix(path)]).toEqual([block, isTable]);
});
