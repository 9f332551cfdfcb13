// What the browser keeps across a reload, apart for each study.

const study = new URLSearchParams(location.search).get("token");

// A browser may forbid storage, or have no room in it. A value then lasts as long as the page.
function memory(storageName) {
  const unstored = new Map();
  return {
    get(key) {
      if (unstored.has(key)) return unstored.get(key);
      try {
        return JSON.parse(window[storageName].getItem(`${study}/${key}`));
      } catch {
        return null;
      }
    },
    set(key, value) {
      try {
        if (value === null) window[storageName].removeItem(`${study}/${key}`);
        else window[storageName].setItem(`${study}/${key}`, JSON.stringify(value));
        unstored.delete(key);
      } catch {
        unstored.set(key, value);
      }
    },
  };
}

export const inBrowser = memory("localStorage");
export const inTab = memory("sessionStorage");
