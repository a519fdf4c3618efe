// The areas of interest in the window, as [kind, left, top, right, bottom], each before those drawn over it.
() => {
  const FIELDS = "input:not([type=hidden]), select, textarea, .select2-selection";
  const BUTTONS = "button, .btn, .button, [role=button], input:is([type=submit], [type=button], [type=reset])";
  const LINKS = "a:is([href], :not([name], [id]))";
  const MEDIA = "img, svg, canvas, video";
  const DIVIDERS = "svg[preserveAspectRatio=none]:not([class*=chart] *)"; // waves and slopes between sections
  const HEADINGS = "h1, h2, h3, h4, h5, h6";
  const MENUS = "nav, aside, li, [role=navigation], .nav, .dropdown-menu, .list-group";
  const ICON_SIDE = 48;
  const WORD = /[\p{L}\p{N}]/u;
  const found = [];
  const covers = [];

  const styles = new Map();
  const style = (element) => styles.get(element) ?? styles.set(element, getComputedStyle(element)).get(element);
  const isText = (node) => node.nodeType === Node.TEXT_NODE;
  const edges = (rect) => [rect.left, rect.top, rect.right, rect.bottom];
  const boxOf = (element) => edges(element.getBoundingClientRect());
  const width = (box) => box[2] - box[0];
  const height = (box) => box[3] - box[1];
  const area = (box) => Math.max(width(box), 0) * Math.max(height(box), 0);
  const side = (element) => Math.max(width(boxOf(element)), height(boxOf(element)));
  const meet = (a, b) => a.map((edge, i) => (i < 2 ? Math.max : Math.min)(edge, b[i]));
  const join = (a, b) => a.map((edge, i) => (i < 2 ? Math.min : Math.max)(edge, b[i]));
  const alpha = (colour) => (colour.startsWith("rgba") ? parseFloat(colour.split(",")[3]) : 1);
  const words = (element) => (element.innerText ?? "").trim();
  const inside = (element, selector) => [...element.querySelectorAll(selector)].filter(isShown);

  function isBlank(canvas) {
    try {
      return canvas.toDataURL() === canvas.cloneNode().toDataURL();
    } catch {
      return false; // it cannot be read because a picture from a file was drawn on it
    }
  }

  function isShown(element) {
    const { display, opacity, clip } = style(element);
    if (display === "contents") return true;
    if (element.matches(DIVIDERS) || (element.matches("canvas") && isBlank(element))) return false;
    return element.checkVisibility({ visibilityProperty: true }) && opacity > 0.1 && !clip.startsWith("rect(0px, 0px");
  }

  function children(element) {
    const isFolded = element.matches("details:not([open])");
    return [...element.childNodes].filter((node) =>
      isText(node) ? node.data.trim() && !isFolded : node instanceof Element && isShown(node),
    );
  }

  function backdrop(element) {
    if (!element) return "rgb(255, 255, 255)";
    const colour = style(element).backgroundColor;
    return alpha(colour) ? colour : backdrop(element.parentElement);
  }

  // Whether a background, border or shadow shows where the element ends.
  function isFramed(element) {
    const look = style(element);
    const hasBorder = (edge) => parseFloat(look[`border${edge}Width`]) && alpha(look[`border${edge}Color`]);
    const isFilled = alpha(look.backgroundColor) > 0.02 && look.backgroundColor !== backdrop(element.parentElement);
    const isShaded = look.backgroundImage.includes("gradient") && look.backgroundClip !== "text";
    return isFilled || isShaded || look.boxShadow !== "none" || ["Top", "Right", "Bottom", "Left"].every(hasBorder);
  }

  function hasGlyph(element) {
    return ["::before", "::after"].some((part) => {
      const look = getComputedStyle(element, part);
      return /^"\S|^url/.test(look.content) && look.display !== "none";
    });
  }

  const hasImage = (element) => style(element).backgroundImage.includes("url(");
  const isDrawn = (element) => element.matches(MEDIA) || (!words(element) && (hasGlyph(element) || hasImage(element)));

  function clipped(element, clip) {
    const { overflowX, overflowY, display } = style(element);
    // The body's overflow usually belongs to the window.
    if (element === document.body || display === "inline" || display === "contents") return clip;
    const box = meet(boxOf(element), clip);
    return clip.map((edge, i) => ((i % 2 ? overflowY : overflowX) === "visible" ? edge : box[i]));
  }

  function lines(text) {
    const range = new Range();
    range.setStart(text, text.data.search(/\S/));
    range.setEnd(text, text.data.trimEnd().length);
    return [...range.getClientRects()].map(edges);
  }

  // The boxes of all that a node draws.
  function ink(node, clip) {
    const isSolid = !isText(node) && (isDrawn(node) || isFramed(node));
    if (!isText(node) && !isSolid) return children(node).flatMap((child) => ink(child, clipped(node, clip)));
    const boxes = isSolid ? [...node.getClientRects()].map(edges) : lines(node);
    return boxes.map((box) => meet(box, clip)).filter((box) => area(box) > 1);
  }

  function add(kind, element, boxes) {
    if (boxes.length) found.push({ kind, element, box: boxes.reduce(join) });
  }

  function mediaKind(element) {
    if (side(element) <= ICON_SIDE) return element.matches("canvas") ? "chart" : "icon";
    if (element.matches("img, video")) return "picture";
    if (element.matches("canvas") || element.querySelector("text") || element.closest("[class*=chart]")) return "chart";
    return side(element) <= 3 * ICON_SIDE ? "icon" : "picture";
  }

  const hasLargeMedia = (element) => inside(element, MEDIA).some((media) => mediaKind(media) !== "icon");
  const hasControls = (element) => inside(element, `${FIELDS}, ${BUTTONS}, pre, table`).length > 0;

  function isCard(element) {
    const box = boxOf(element);
    const isSmall = width(box) >= 80 && width(box) <= 520 && height(box) >= 56 && height(box) <= 220;
    if (!isSmall || !isFramed(element)) return false;
    const text = words(element);
    const isPart = /header|footer|heading|title/.test(element.className);
    const isPlain = !isPart && !hasControls(element) && !hasLargeMedia(element) && inside(element, "a").length < 2;
    return isPlain && text.includes("\n") && text.length <= 120;
  }

  // Older sites lay their pages out with tables.
  const isDataTable = (table) => table.rows.length > 1 && !table.querySelector("table, pre, h1, h2, h3");

  function controlKind(element) {
    const isButton = element.matches(BUTTONS);
    if (hasLargeMedia(element) || words(element).length > 100 || height(boxOf(element)) > 120) return null;
    if (!WORD.test(element.value || words(element))) {
      if (!words(element) && !isFramed(element) && !element.children.length && !isDrawn(element)) return null;
      return isButton && isFramed(element) ? "button" : "icon";
    }
    if (isFramed(element)) return isButton || !element.closest(MENUS) ? "button" : "link";
    if (element.matches("button, .btn") && !element.closest(MENUS)) return "button";
    return element.closest(HEADINGS) ? "heading" : "link";
  }

  // The kind of an element that is one area, whatever it holds.
  function wholeKind(element) {
    if (element.matches(MEDIA)) return mediaKind(element);
    if (element.matches(FIELDS) && !element.matches(BUTTONS)) return "field";
    if (element.matches("pre")) return "code";
    if (element.matches("table") && isDataTable(element)) return "table";
    if (!element.matches(BUTTONS) && isCard(element)) return "card";
    if (element.matches(`${LINKS}, ${BUTTONS}`)) return controlKind(element);
    if (words(element) || side(element) > 3 * ICON_SIDE) return null;
    if (isDrawn(element)) return hasImage(element) && side(element) > ICON_SIDE ? "picture" : "icon";
    const isBadge = isFramed(element) && element.children.length === 1 && !hasControls(element);
    return isBadge && !hasLargeMedia(element) && side(element) <= 2 * ICON_SIDE ? "icon" : null;
  }

  // Highlighters often put the background on a wrapper.
  function codeBlock(element) {
    const parent = element.parentElement;
    return !isFramed(element) && children(parent).length === 1 && isFramed(parent) ? parent : element;
  }

  function flows(node) {
    if (isText(node)) return true;
    const { display, float } = style(node);
    if (!display.startsWith("inline") || float !== "none" || node.matches(`${FIELDS}, ${BUTTONS}`)) return false;
    if (node.matches(MEDIA)) return mediaKind(node) === "icon";
    return display === "inline" ? children(node).every(flows) : !hasControls(node) && height(boxOf(node)) <= ICON_SIDE;
  }

  // Words outside links make the links around them part of a text.
  function hasProse(node) {
    if (isText(node)) return WORD.test(node.data);
    return style(node).display === "inline" && !node.matches(`${LINKS}, ${MEDIA}`) && children(node).some(hasProse);
  }

  function visitRun(run, parent, clip) {
    if (!run.some(hasProse)) return run.filter((node) => !isText(node)).forEach((node) => visit(node, clip));
    const fillsFrame = run.length === children(parent).length && parent !== document.body && isFramed(parent);
    const kind = parent.closest(HEADINGS) ? "heading" : "paragraph";
    add(kind, parent, (fillsFrame ? [parent] : run).flatMap((node) => ink(node, clip)));
  }

  function visitChildren(element, clip) {
    let run = [];
    for (const node of children(element)) {
      if (flows(node)) {
        run.push(node);
      } else {
        visitRun(run, element, clip);
        run = [];
        visit(node, clip);
      }
    }
    visitRun(run, element, clip);
  }

  const screen = [0, 0, innerWidth, innerHeight];

  function visit(element, outerClip) {
    const look = style(element);
    const clip = look.position === "fixed" ? screen : outerClip;
    const box = meet(boxOf(element), clip);
    // Something far from the window matters only for the bars that are fixed inside it.
    if (!area(box) && area(boxOf(element)) && !pinned.some((bar) => element.contains(bar))) return;
    if (look.position !== "static" && alpha(look.backgroundColor) > 0.8) covers.push({ element, box });
    const kind = element === document.body ? null : wholeKind(element);
    if (kind === "code") return add(kind, element, [meet(boxOf(codeBlock(element)), clip)]);
    if (["field", "table", "card"].includes(kind)) return add(kind, element, [box]);
    if (kind) return add(kind, element, ink(element, clip));
    const isTexture = look.backgroundRepeat.startsWith("repeat") && look.backgroundSize.startsWith("auto");
    const isBullet = look.backgroundSize.startsWith("auto") && words(element) && height(boxOf(element)) < 200;
    if (hasImage(element) && !isTexture && !isBullet && element !== document.body) add("picture", element, [box]);
    else if (element.matches(".progress, progress")) return add("chart", element, [box]);
    visitChildren(element, clipped(element, clip));
  }

  function isOver(cover, element, overlap) {
    const stack = document.elementsFromPoint(overlap[0] + width(overlap) / 2, overlap[1] + height(overlap) / 2);
    const depth = stack.findIndex((layer) => element.contains(layer));
    return stack.includes(cover) && (depth < 0 || stack.indexOf(cover) < depth);
  }

  // A cover that hides only a corner or the middle of a box leaves it as it is.
  function uncovered({ element, box }) {
    for (const cover of covers) {
      const overlap = meet(box, cover.box);
      if (!area(overlap) || cover.element.contains(element) || element.contains(cover.element)) continue;
      const open = [0, 1, 2, 3].filter((i) => Math.abs(overlap[i] - box[i]) > 1);
      if (open.length > 1 || !isOver(cover.element, element, overlap)) continue;
      if (!open.length) return [0, 0, 0, 0];
      box = box.with((open[0] + 2) % 4, overlap[open[0]]);
    }
    return box;
  }

  const pinned = [...document.body.querySelectorAll("body, div, nav, aside, header, footer, a, ul")].filter(
    (element) => style(element).position === "fixed",
  );
  pinned.push(document.body);
  visit(document.body, screen);
  const areas = found.map((item) => ({ kind: item.kind, box: uncovered(item) })).filter(({ box }) => area(box));
  areas.sort((a, b) => area(b.box) - area(a.box));
  // Charts are often several canvases on top of each other.
  const isRepeat = ({ box }, i) =>
    areas.slice(0, i).some((other) => area(meet(box, other.box)) > 0.9 * area(other.box));
  // Some charts write their axes in HTML.
  const charts = areas.filter(({ kind }) => kind === "chart");
  const isTick = ({ kind, box }) =>
    kind === "paragraph" && charts.some((chart) => area(meet(box, chart.box)) > area(box) / 2);
  const kept = areas.filter((item, i) => !isRepeat(item, i) && !isTick(item));
  return kept.map(({ kind, box }) => [kind, ...box.map(Math.round)]);
};
