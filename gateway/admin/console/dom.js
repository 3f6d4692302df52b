// Building the page. Strings only ever become text nodes, so a client's text stays text.

export const byId = (id) => document.getElementById(id);

// `tone` names one of the style sheet's colours.
export function element(tag, { tone, style, ...attributes } = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    node.setAttribute(name, value);
  }
  if (tone) {
    node.style.setProperty("--tone", `var(--${tone})`);
  }
  Object.assign(node.style, style);
  node.append(...children.filter((child) => child !== null));
  return node;
}

export const quiet = (text) => element("div", { class: "quiet" }, text);

export const dot = (tone, ...label) => element("span", { class: "dot", tone }, ...label);

export function meter(share, tone, label) {
  const style = { width: `${Math.min(share, 1) * 100}%` };
  const fill = element("span", { class: "fill", tone, style });
  return element("span", { class: "meter" }, element("span", { class: "track" }, fill), label);
}

// Leaves alone what has not changed, so a refresh takes away no focus or selection.
export function patch(parent, children) {
  children.forEach((wanted, at) => {
    const present = parent.childNodes[at];
    if (!present) {
      parent.append(wanted);
    } else if (!present.isEqualNode(wanted)) {
      if (isSameShell(present, wanted)) {
        patch(present, [...wanted.childNodes]);
      } else {
        present.replaceWith(wanted);
      }
    }
  });
  while (parent.childNodes.length > children.length) {
    parent.lastChild.remove();
  }
}

function isSameShell(left, right) {
  return left.nodeType === Node.ELEMENT_NODE && left.cloneNode().isEqualNode(right.cloneNode());
}

export function setText(id, text) {
  patch(byId(id), text ? [document.createTextNode(text)] : []);
}
