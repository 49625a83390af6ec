// Keeps the view in the address, as #page/name?setting=value, so that Back and a sent link restore it.

let path = "";
let settings = new URLSearchParams();

export function address(page, name, pairs = []) {
  const query = String(new URLSearchParams(pairs));
  return `#${page}${name ? `/${encodeURIComponent(name)}` : ""}${query && `?${query}`}`;
}

// The page and the name that the address asks for, or null if it is damaged.
export function readAddress() {
  const [, before, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  [path, settings] = [before, new URLSearchParams(query)];
  try {
    decodeURIComponent(query);
    const [page, ...name] = path.split("/").map(decodeURIComponent);
    return { page, name: name.join("/") };
  } catch {
    return null;
  }
}

export const setting = (name) => settings.get(name) ?? "";
export const settingList = (name) => (settings.has(name) ? settings.getAll(name) : null);

// A value is text or a list of texts. Anything empty removes the setting.
export function change(changes) {
  for (const [name, value] of Object.entries(changes)) {
    settings.delete(name);
    for (const item of value ? [value].flat() : []) settings.append(name, item);
  }
  const query = String(settings);
  history.replaceState(history.state, "", `#${path}${query && `?${query}`}`);
  dispatchEvent(new Event("viewchange"));
}

// For a change that the whole page must follow.
export function changePage(changes) {
  change(changes);
  dispatchEvent(new Event("rebuild"));
}

export const forget = (prefix) =>
  change(Object.fromEntries([...settings.keys()].filter((name) => name.startsWith(prefix)).map((name) => [name, ""])));

export function rename(page, name) {
  path = address(page, name).slice(1);
  change({});
}
