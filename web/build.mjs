// Builds the assets that package web embeds: `node build.mjs [folder]`.
import { copyFile } from "node:fs/promises";
import { build } from "esbuild";

const dist = process.argv[2] ?? "dist";
const common = { bundle: true, minify: true, target: "es2020", logLevel: "warning" };

await build({ ...common, entryPoints: ["tracker/script.ts"], format: "iife", outfile: `${dist}/footfall.js` });
await build({ ...common, entryPoints: ["tracker/module.ts"], format: "esm", outfile: `${dist}/footfall.mjs` });
await copyFile("tracker/footfall.d.ts", `${dist}/footfall.d.ts`);
