// Draws the Subgraph of subgraph.py. User strings reach the DOM only as text nodes and attributes.
const OVERVIEW_CLASS_COUNT = 12; // Until the user expands the overview
const STAR_WORD_COUNT = 8;
const OUTER_WORDS_PER_WORD = 2;
const LINKED_DOCUMENT_COUNT = 5;
const RESULT_COUNT = 12;
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

const graph = JSON.parse(document.getElementById("graph-data").textContent);
const root = document.getElementById("graph-viewer");
const view = root.querySelector(".view");
const searchInput = root.querySelector("input");
const resultList = document.getElementById("graph-results");
const nodesByKind = { class: graph.classes, word: graph.words, document: graph.documents };
const indexByName = (nodes) => new Map(nodes.map((node, index) => [node.name, index]));
const indicesByKind = { class: indexByName(graph.classes), word: indexByName(graph.words) };
const edgesByDiagram = new WeakMap();
const resizeObserver = new ResizeObserver((entries) => entries.forEach(({ target }) => drawEdges(target)));

const formatCount = (count) => count.toLocaleString("en-US");
const formatPercent = (fraction) => `${(100 * fraction).toFixed(fraction < 0.1 ? 1 : 0)}%`;
const formatDecimal = (value) => value.toFixed(value < 0.1 ? 3 : 2);
const getWords = (node) => node.groups.find(({ kind }) => kind === "word").edges.map(({ name }) => name);
const getExcerpt = (node) => node.text || getWords(node).join(", ");
const describeDocument = (node) => `${node.name}: ${getExcerpt(node)}`;

function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

const createHint = (text) => createElement("p", "hint", text);

/** A document's excerpt is its own element, so that right-to-left text is truncated at its end. */
function createLabel(kind, name, index) {
  if (kind !== "document" || !Number.isInteger(index)) return [createElement("bdi", "name", name)];
  const node = graph.documents[index];
  return [createElement("span", "prefix", node.name), createElement("bdi", "name", getExcerpt(node))];
}

/** A button if the page holds the node, and otherwise a plain label. */
function createNode(kind, { name, index = indicesByKind[kind]?.get(name), caption, weight }) {
  const isLinked = Number.isInteger(index);
  const text = isLinked && kind === "document" ? describeDocument(graph.documents[index]) : name;
  const element = createElement(isLinked ? "button" : "span", `node ${kind}`, ...createLabel(kind, name, index));
  if (caption) element.append(createElement("small", "", caption));
  if (isLinked) element.dataset.route = `${kind}-${index}`;
  element.classList.toggle("negative", weight < 0);
  element.title = text;
  return element;
}

function createCenter(kind, node) {
  const element = createNode(kind, node);
  element.classList.add("center");
  // Names such as card_declined wrap after a separator.
  const parts = node.name.split(/(?<=[_./])/).flatMap((part) => [part, createElement("wbr")]);
  element.firstChild.replaceChildren(...parts);
  return element;
}

function resolveEdges(kind, indexedEdges, formatWeight) {
  return indexedEdges.map(([index, weight]) => (
    { name: nodesByKind[kind][index].name, index, weight, caption: formatWeight?.(weight) }
  ));
}

/** Node elements for `edges`. Their lines are appended to `lines`, with widths relative to the largest. */
function connectNodes(source, { kind, edges, dashed }, lines) {
  const maxWeight = Math.max(...edges.map(({ weight }) => Math.abs(weight))) || 1;
  return edges.map((edge) => {
    const target = createNode(kind, edge);
    const className = `${edge.weight < 0 ? "negative" : kind} ${dashed ? "dashed" : ""}`;
    lines.push({ source, target, className, width: 1 + (4 * Math.abs(edge.weight)) / maxWeight });
    return target;
  });
}

function createDiagram(className, lines, ...children) {
  const svg = document.createElementNS(SVG_NAMESPACE, "svg");
  svg.ariaHidden = "true";
  const diagram = createElement("div", `diagram ${className}`, svg, ...children);
  edgesByDiagram.set(diagram, lines);
  resizeObserver.observe(diagram);
  return diagram;
}

function computePath(source, target, origin, isStacked) {
  const getMiddle = (box) => box.top + box.height / 2 - origin.top;
  const endY = getMiddle(target);
  if (isStacked) {
    // A branch of the vertical line that the style sheet draws
    const x = 14;
    return `M${x},${endY - 14}Q${x},${endY} ${x + 14},${endY}H${target.left - origin.left}`;
  }
  const isRight = target.left >= source.right;
  const startX = (isRight ? source.right : source.left) - origin.left;
  const endX = (isRight ? target.left : target.right) - origin.left;
  const middleX = (startX + endX) / 2;
  return `M${startX},${getMiddle(source)}C${middleX},${getMiddle(source)} ${middleX},${endY} ${endX},${endY}`;
}

function drawEdges(diagram) {
  const origin = diagram.getBoundingClientRect();
  const isStacked = !getComputedStyle(diagram).gridTemplateColumns.includes(" ");
  const visibleLines = edgesByDiagram.get(diagram).filter(({ target }) => target.offsetParent);
  diagram.querySelector("svg").replaceChildren(...visibleLines.map((line) => {
    const boxes = [line.source, line.target].map((node) => node.getBoundingClientRect());
    line.path = document.createElementNS(SVG_NAMESPACE, "path");
    line.path.setAttribute("d", computePath(...boxes, origin, isStacked));
    line.path.setAttribute("class", line.className);
    line.path.setAttribute("stroke-width", line.width);
    return line.path;
  }));
}

function highlightEdges({ target: element }) {
  const node = element.closest(".node");
  for (const path of view.querySelectorAll("path.active")) path.classList.remove("active");
  for (const { source, target, path } of edgesByDiagram.get(node?.closest(".diagram")) ?? []) {
    if (source === node || target === node) path?.classList.add("active");
  }
}

function createStar(kind, index) {
  const { name, words } = nodesByKind[kind][index];
  const center = createCenter(kind, { name, index });
  const lines = [];
  const edges = resolveEdges("word", words.slice(0, STAR_WORD_COUNT));
  const nodes = connectNodes(center, { kind: "word", edges }, lines);
  const half = Math.ceil(nodes.length / 2);
  const left = createElement("div", "column left", ...nodes.slice(0, half));
  return createDiagram("star", lines, left, center, createElement("div", "column", ...nodes.slice(half)));
}

/** The words' own neighbors. One that several words share is drawn once. */
function createOuterColumn(centerName, edges, elements, lines) {
  const innerNames = new Set([centerName, ...edges.map(({ name }) => name)]);
  const outerNodes = new Map();
  const neighborLists = edges.map(({ index }) => (
    resolveEdges("word", graph.words[index].words).filter(({ name }) => !innerNames.has(name))
  ));
  neighborLists.forEach((neighbors, position) => {
    for (const neighbor of neighbors.slice(0, OUTER_WORDS_PER_WORD)) {
      if (!outerNodes.has(neighbor.index)) outerNodes.set(neighbor.index, createNode("word", neighbor));
      lines.push({ source: elements[position], target: outerNodes.get(neighbor.index), className: "word", width: 1 });
    }
  });
  const heading = outerNodes.size ? [createElement("h4", "", "Their neighbors"), createHint("By PPMI.")] : [];
  return createElement("div", "column outer", ...heading, ...outerNodes.values());
}

/** The center node, with the first group (words) on its right and the others on its left. */
function createNeighborhood(kind, name, [wordGroup, ...otherGroups]) {
  const center = createCenter(kind, { name, index: null });
  const lines = [];
  const createGroup = (group) => createElement(
    "div", "group", createElement("h4", "", group.heading), createHint(group.note),
    ...(group.edges.length ? connectNodes(center, group, lines) : [createHint("None.")]),
  );
  const right = createElement("div", "column right", createGroup(wordGroup));
  const left = createElement("div", "column left", ...otherGroups.filter(({ edges }) => edges.length).map(createGroup));
  const outer = kind === "document" ? [] : [
    createOuterColumn(kind === "word" ? name : null, wordGroup.edges, right.querySelectorAll(".node"), lines),
  ];
  return createDiagram("neighborhood", lines, left, center, right, ...outer);
}

function findLinkedDocuments(kind, name, note) {
  const edges = graph.documents.flatMap((node, index) => {
    const group = node.groups.find((candidate) => candidate.kind === kind);
    const edge = group?.edges.find((candidate) => candidate.name === name);
    return edge && (kind === "word" || edge === group.edges[0] || edge.weight >= 0.5) ? [{ index, weight: 0 }] : [];
  });
  return { kind: "document", heading: "Documents", note, edges: edges.slice(0, LINKED_DOCUMENT_COUNT) };
}

function renderOverview(isExpanded) {
  const hasClasses = graph.classes.length > 0;
  const indices = hasClasses ? [...graph.classes.keys()] : graph.hubs;
  const shown = isExpanded ? indices : indices.slice(0, OVERVIEW_CLASS_COUNT);
  const expandButton = createElement("button", "expand", `Show all ${indices.length} classes`);
  expandButton.dataset.route = "classes";
  const hubNote = shown.length ? "There are no labels. A wider line is a higher PPMI." : "No two words have an edge.";
  return [
    createElement("h3", "", hasClasses ? "Classes and their strongest words" : "Prominent words and their neighbors"),
    createHint(hasClasses ? `Largest class first. A wider line is a stronger word. ${graph.class_note}` : hubNote),
    createElement("div", "stars", ...shown.map((index) => createStar(hasClasses ? "class" : "word", index))),
    ...(shown.length < indices.length ? [expandButton] : []),
  ];
}

function renderDocumentList() {
  const nodes = graph.documents.map(({ label }, index) => createNode("document", { index, caption: label }));
  return [createElement("h3", "", "Documents"), createElement("div", "list", ...nodes)];
}

const createTitle = (prefix, name) => createElement("h3", "", prefix, createElement("bdi", "", name));

function renderClass({ name, count, words, classes }) {
  return [
    createTitle("Class: ", name),
    createHint(`In ${formatCount(count)} of the ${graph.class_row_unit}.`),
    createNeighborhood("class", name, [
      { kind: "word", heading: "Strongest words", note: graph.class_note, edges: resolveEdges("word", words, formatDecimal) },
      { kind: "class", heading: "Similar classes", note: "Cosine of the classes' word profiles.", edges: resolveEdges("class", classes, formatDecimal) },
      findLinkedDocuments("class", name, "Examples on this page."),
    ]),
  ];
}

function renderWord({ name, count, words, classes }) {
  return [
    createTitle("Word: ", name),
    createHint(`In ${formatCount(count)} of the documents.`),
    createNeighborhood("word", name, [
      { kind: "word", heading: "Neighbors", note: "PPMI. Frequent pairs rank first.", edges: resolveEdges("word", words, formatDecimal) },
      { kind: "class", heading: "Classes", note: `Fraction of the word's ${graph.class_row_unit}.`, edges: resolveEdges("class", classes, formatPercent) },
      findLinkedDocuments("word", name, "Examples on this page."),
    ]),
  ];
}

function renderDocument({ name, text, label, groups }) {
  const quote = createElement("blockquote", "", text);
  quote.dir = "auto";
  return [
    createTitle("Document: ", name),
    ...(text ? [quote] : []),
    createHint(label && `Labeled: ${label}`),
    createNeighborhood("document", name, groups),
  ];
}

function renderRoute() {
  const route = location.hash.slice(1);
  const [, kind, index] = route.match(/^(class|word|document)-(\d+)$/) ?? [];
  const node = nodesByKind[kind]?.[index];
  const renderNode = { class: renderClass, word: renderWord, document: renderDocument }[kind];
  const listName = route === "documents" ? route : "overview";
  resizeObserver.disconnect();
  if (node) view.replaceChildren(...renderNode(node));
  else view.replaceChildren(...(route === "documents" ? renderDocumentList() : renderOverview(route === "classes")));
  for (const button of root.querySelectorAll(".toolbar > button")) {
    button.ariaCurrent = String(!node && button.dataset.route === listName);
  }
}

const normalizeText = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toUpperCase().toLowerCase();
const searchEntries = Object.entries(nodesByKind).flatMap(([kind, nodes]) => nodes.map((node, index) => {
  const text = kind === "document" ? describeDocument(node) : node.name;
  return { kind, index, text, nameKey: normalizeText(node.name), textKey: normalizeText(text) };
}));

function closeResults() {
  resultList.hidden = true;
  searchInput.ariaExpanded = "false";
  searchInput.removeAttribute("aria-activedescendant");
}

function selectResult(option) {
  for (const other of resultList.children) other.ariaSelected = String(other === option);
  searchInput.setAttribute("aria-activedescendant", option.id);
}

function showResults() {
  const query = normalizeText(searchInput.value.trim());
  closeResults();
  if (!query) return;
  const getRank = ({ nameKey }) => (nameKey === query ? 0 : nameKey.startsWith(query) ? 1 : 2);
  const matches = searchEntries.filter(({ textKey }) => textKey.includes(query));
  const options = matches.sort((a, b) => getRank(a) - getRank(b)).slice(0, RESULT_COUNT).map(({ kind, index, text }) => {
    const option = createElement("div", kind, createElement("small", "", kind), ...createLabel(kind, text, index));
    option.role = "option";
    option.dataset.route = `${kind}-${index}`;
    option.id = `graph-result-${kind}-${index}`;
    return option;
  });
  resultList.replaceChildren(...(options.length ? options : [createHint(`No match. ${graph.summary}`)]));
  if (options.length) selectResult(options[0]);
  resultList.hidden = false;
  searchInput.ariaExpanded = "true";
}

searchInput.addEventListener("input", showResults);
searchInput.addEventListener("blur", closeResults);
searchInput.addEventListener("keydown", (event) => {
  if (event.isComposing) return; // Enter and the arrows belong to the input method.
  if (event.key === "Escape") closeResults();
  if (!["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) return;
  event.preventDefault();
  if (resultList.hidden) return showResults();
  const selected = resultList.querySelector('[aria-selected="true"]');
  if (!selected) return;
  if (event.key === "Enter") selected.click();
  else if (event.key === "ArrowDown") selectResult(selected.nextElementSibling ?? resultList.firstElementChild);
  else selectResult(selected.previousElementSibling ?? resultList.lastElementChild);
});
// Without this, the input loses focus and the list closes before the click.
resultList.addEventListener("mousedown", (event) => event.preventDefault());
root.addEventListener("click", ({ target }) => {
  const route = target.closest("[data-route]")?.dataset.route;
  if (!route) return;
  closeResults();
  location.hash = route;
});
view.addEventListener("pointerover", highlightEdges);
view.addEventListener("focusin", highlightEdges);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === searchInput) return;
  event.preventDefault();
  searchInput.focus();
  searchInput.select();
});
addEventListener("hashchange", () => {
  renderRoute();
  view.focus({ preventScroll: true });
  if (location.hash !== "#classes" && root.getBoundingClientRect().top < 0) root.scrollIntoView();
});
renderRoute();
