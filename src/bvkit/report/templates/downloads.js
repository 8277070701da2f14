// Embedded figures and CSV files become blob URLs, so that they download without the run directory.

async function decompress(base64, type = "") {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Blob([await new Response(stream).arrayBuffer()], { type });
}

for (const link of document.querySelectorAll("a[data-gzip]")) {
  decompress(link.dataset.gzip, "text/csv").then((blob) => (link.href = URL.createObjectURL(blob)));
}

document.querySelectorAll(".plot").forEach(async (plot) => {
  const [image, type] = [plot.querySelector("img"), "image/svg+xml"];
  const blob = image.dataset.gzip
    ? await decompress(image.dataset.gzip, type)
    : new Blob([decodeURIComponent(image.src.slice(image.src.indexOf(",") + 1))], { type });
  const url = (plot.querySelector("a[download]").href = URL.createObjectURL(blob));
  if (image.dataset.gzip) image.src = url;
});
