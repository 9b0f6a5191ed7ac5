// Every page works without this file. It keeps a form's equivalent command current as the fields change.
"use strict";

/**
 * @param {string} word
 * @returns {string} the word as a shell reads it
 */
function quote(word) {
  return /^[\w.,:/@+=-]+$/.test(word) ? word : "'" + word.replaceAll("'", "'\\''") + "'";
}

/**
 * Follows form.Command in form.go.
 * @param {HTMLElement} field
 * @returns {string} what the field adds to the command
 */
function words(field) {
  const inputs = /** @type {HTMLInputElement[]} */ ([...field.querySelectorAll("input, select")]);
  const value = inputs.filter((input) => input.type !== "checkbox" || input.checked).map((input) => input.value).join(",");
  const { flag = "", off = "" } = field.dataset;
  if (value === "") return off;
  if (flag === "NAME") return quote(value);
  if (inputs[0].type === "checkbox" && !field.querySelector("fieldset")) return flag;
  return flag && flag + "=" + quote(value);
}

document.addEventListener("input", () => {
  const command = /** @type {HTMLElement | null} */ (document.querySelector("pre[data-base]"));
  const fields = /** @type {HTMLElement[]} */ ([...document.querySelectorAll(".field")]);
  if (command) command.textContent = [command.dataset.base, ...fields.map(words)].filter(Boolean).join(" ");
});
