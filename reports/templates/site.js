// Filters and copy buttons. Every page is complete without them.
"use strict";

const form = document.getElementById("filters");
if (form) {
  const rows = [...document.querySelectorAll("tr[data-name]")];
  const plain = (text) => text.toLowerCase().replace(/[-_.]/g, " ");
  const total = new Set(rows.map((row) => row.dataset.name)).size;

  const apply = () => {
    const { q, language, lever, verdict } = Object.fromEntries(new FormData(form));
    const words = plain(q).split(/\s+/);
    const fits = ([name, word]) => (!lever || name === lever) && (!verdict || word === verdict);
    for (const row of rows) {
      row.hidden = !(
        words.every((word) => plain(row.dataset.words).includes(word)) &&
        (!language || row.dataset.language === language) &&
        (!(lever || verdict) || JSON.parse(row.dataset.cells).some(fits))
      );
    }
    for (const section of document.querySelectorAll(".filtered")) {
      section.hidden = !section.querySelector("tr[data-name]:not([hidden])");
    }
    const shown = new Set(rows.filter((row) => !row.hidden).map((row) => row.dataset.name)).size;
    document.getElementById("count").value = shown ? `${shown} of ${total} shown` : "Nothing matches";
  };

  form.hidden = false;
  form.addEventListener("input", apply);
  form.addEventListener("submit", (event) => event.preventDefault());
  // The browser restores the fields on "back" without an input event.
  addEventListener("pageshow", apply);
}

if (location.protocol !== "file:") {
  for (const holder of document.querySelectorAll("[data-site]")) {
    const code = holder.querySelector("code");
    code.textContent = code.textContent.split("SITE/").join(new URL(holder.dataset.site, location).href);
  }
}

if (navigator.clipboard) {
  for (const holder of document.querySelectorAll(".copyable")) {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Copy" });
    button.addEventListener("click", () =>
      navigator.clipboard.writeText(holder.querySelector("code").textContent).then(
        () => (button.textContent = "Copied"),
        () => (button.textContent = "Not copied"),
      ),
    );
    button.addEventListener("blur", () => (button.textContent = "Copy"));
    holder.append(button);
  }
}
