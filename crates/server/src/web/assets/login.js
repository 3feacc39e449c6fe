// Reading a link's secret, and leading from the address that `sayso serve` prints to the one where the login holds.

const fragment = location.hash.slice(1);
const login = document.querySelector("form#login");
const isPrinted = location.hostname === "127.0.0.1";

/** The address, if it is this same server under a name at which a login can hold. */
function inboxAt(address) {
  const url = URL.canParse(address) && new URL(address);
  return url?.protocol === "http:" && /(^|\.)localhost$/.test(url.hostname) && url.port === location.port ? url : undefined;
}

if (isPrinted) {
  // Unlike a cookie, this storage is not shared with other ports.
  const told = inboxAt(fragment);
  if (told) localStorage.inbox = told.origin;
  const known = inboxAt(localStorage.inbox);
  if (known) location.replace(known.origin + (told ?? location).pathname + location.search);
} else if (login && fragment) {
  history.replaceState(null, "", location.pathname);
  login.elements.secret.value = fragment;
  login.submit();
}
if (login) addEventListener("hashchange", () => location.reload());

const onward = document.querySelector("a#onward");
if (onward) location.replace(onward.href);

