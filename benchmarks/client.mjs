// Times the JavaScript client for `interfaces.py`. Each line in is a request, and each line out its milliseconds.
import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";

import { Client, decodeMask } from "../clients/js/gazeseg.js";

const client = new Client(process.argv[2]);
let image;
for await (const line of createInterface({ input: process.stdin })) {
  const { path, request } = JSON.parse(line);
  const file = path && new Blob([await readFile(path)]);
  const started = performance.now();
  if (file) image = await client.upload(file);
  decodeMask((await client.segment(image, request)).mask);
  console.log(performance.now() - started);
}
