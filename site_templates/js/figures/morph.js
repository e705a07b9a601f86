/**
 * Makes `node` like `wanted` by editing only what differs, since an untouched node keeps its style and layout.
 * @param {Node} node in the page
 * @param {Node} wanted it may lose its children to `node`
 */
export function morph(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (node.nodeName !== wanted.nodeName) {
    node.replaceWith(wanted);
  } else if (node instanceof Text) {
    node.data = wanted.data;
  } else {
    for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
    for (const name of wanted.getAttributeNames()) {
      const value = wanted.getAttribute(name);
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    morphChildren(node, wanted);
  }
}

/**
 * @param {Element} node
 * @param {Element} wanted
 */
function morphChildren(node, wanted) {
  let [child, next] = [node.firstChild, wanted.firstChild];
  while (child && next) {
    const pair = [child, next];
    [child, next] = [child.nextSibling, next.nextSibling];
    morph(...pair);
  }
  while (child) {
    const extra = child;
    child = child.nextSibling;
    extra.remove();
  }
  while (next) {
    const missing = next;
    next = next.nextSibling;
    node.append(missing);
  }
}
