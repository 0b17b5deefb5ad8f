// Light or dark: the system's, until the user chooses.

const STORAGE_NAME = "warren.theme";

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(STORAGE_NAME) ?? "";
}

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem(STORAGE_NAME) ?? system) === "dark" ? "light" : "dark";
  if (next === system) {
    localStorage.removeItem(STORAGE_NAME);
  } else {
    localStorage.setItem(STORAGE_NAME, next);
  }
  applyTheme();
}
