export default {
  // Relative, so that the console also works under a proxy's path.
  base: "./",
  build: { outDir: "../dist/console", emptyOutDir: true, license: { fileName: "licenses.md" } },
};
