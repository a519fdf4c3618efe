// Brings a page that has just loaded to rest, with all its content showing. Returns whether a style sheet took effect.
async () => {
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const sheet = new CSSStyleSheet();
  // Pointer events are on so that asking what lies at a point finds everything. Frames would show an error.
  sheet.replaceSync(`
    *, ::before, ::after {
      animation-duration: 0s !important; animation-delay: 0s !important; transition: none !important;
      scroll-behavior: auto !important; pointer-events: auto !important;
    }
    iframe { visibility: hidden !important; }
    [data-aos], .wow { opacity: 1 !important; visibility: visible !important; transform: none !important; }`);
  document.adoptedStyleSheets = [sheet];

  if (document.scripts.length) {
    // Some content appears only once it has been scrolled to.
    const end = Math.min(document.documentElement.scrollHeight, 4 * innerHeight);
    for (let top = innerHeight; top < end; top += innerHeight) {
      scrollTo(0, top);
      await pause(20);
    }
    scrollTo(0, 0);
  }
  const mend = async (image, number) => {
    image.loading = "eager";
    await image.decode().catch(() => {});
    if (image.naturalWidth && !image.src.startsWith("http")) return;
    // Every web address is answered with a photograph. The number keeps equal placeholders from getting the same one.
    const address = image.src.startsWith("http") ? image.src : `https://photo.invalid/${image.src.split("/").pop()}`;
    image.removeAttribute("srcset");
    image.src = `${address}?${number}`;
    await image.decode().catch(() => image.remove());
  };
  await Promise.all([document.fonts.ready, ...[...document.images].map(mend)]);
  // Charts grow by script, which no style stops.
  await pause(document.querySelector("canvas, [class*=chart] svg") ? 1000 : 50);

  // Carousels and live charts must not move between the screenshot and the labels.
  for (let timer = setTimeout(() => {}); timer > 0; timer--) clearTimeout(timer);
  const { margin, fontFamily } = getComputedStyle(document.body);
  return margin !== "8px" || !fontFamily.includes("Times");
};
