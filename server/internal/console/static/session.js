// Keeps the form token, which ties a session to the browser that signed in (session.go).

const storageKey = "howdah_form_token";
const mark = document.body.dataset.session;

/** That of this page's session, or on the sign-in page a new one. */
export const formToken = mark ? localStorage.getItem(storageKey) ?? "" : newToken();

/** @returns {string} */
function newToken() {
  return Array.from(crypto.getRandomValues(new Uint8Array(32)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

// The session did not begin here: another page of this host has planted its cookie.
if (!formToken.startsWith(mark)) {
  document.body.hidden = true;
  location.replace(new URL("../sign-in", import.meta.url));
}

document.addEventListener("formdata", ({ target, formData }) => {
  if (target.method !== "post") return;
  if (!mark) localStorage.setItem(storageKey, formToken);
  formData.set("form_token", formToken);
});
