// The API key: requested after a 401 response, and kept in session storage.

import { selectElement } from "../page/dom.js";

const STORAGE_KEY = "levy-api-key";
let pendingPrompt;

/** Return the stored API key, or null. */
export const getApiKey = () => sessionStorage.getItem(STORAGE_KEY);

/** Show the key dialog, which concurrent requests share. Rejects if the dialog is dismissed. */
export function promptForApiKey() {
  pendingPrompt ??= new Promise((resolve, reject) => {
    const dialog = selectElement("dialog");
    selectElement("#key-error").textContent = getApiKey() ? "The server did not accept that key." : "";
    dialog.returnValue = "";
    dialog.onclose = () => {
      pendingPrompt = undefined;
      if (dialog.returnValue) resolve(sessionStorage.setItem(STORAGE_KEY, selectElement("#key").value.trim()));
      else reject(new Error("This server needs an API key."));
      selectElement("#key").value = "";
    };
    dialog.showModal();
  });
  return pendingPrompt;
}
