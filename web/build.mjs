// Builds the assets that package web embeds: `node build.mjs [folder]`.
import { copyFile, readFile } from "node:fs/promises";
import { build } from "esbuild";

const dist = process.argv[2] ?? "dist";
const common = { bundle: true, minify: true, target: "es2020", logLevel: "warning" };

await build({ ...common, entryPoints: ["tracker/script.ts"], format: "iife", outfile: `${dist}/footfall.js` });
await build({ ...common, entryPoints: ["tracker/module.ts"], format: "esm", outfile: `${dist}/footfall.mjs` });
await copyFile("tracker/footfall.d.ts", `${dist}/footfall.d.ts`);

const licence = async (name) => `/*! ${name}\n${await readFile(`node_modules/${name}/LICENSE`, "utf8")}*/`;
await build({
  ...common,
  entryPoints: ["console/main.ts"],
  target: "es2022",
  format: "esm",
  outfile: `${dist}/console.js`,
  banner: { js: await licence("uplot") },
});
await build({
  ...common,
  entryPoints: ["console/styles/main.css"],
  target: ["chrome123", "firefox120", "safari17.5"],
  external: ["console.woff2"],
  outfile: `${dist}/console.css`,
  banner: { css: await licence("@fontsource-variable/inter") },
});
await copyFile("node_modules/@fontsource-variable/inter/files/inter-latin-wght-normal.woff2", `${dist}/console.woff2`);
await copyFile("console/console.html", `${dist}/console.html`);
await copyFile("console/console.svg", `${dist}/console.svg`);
