// The pages are plain forms. This adds what only a script can do: reading a link's secret, and asking for a passkey.

const toBytes = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
const toText = (bytes) =>
  btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
const random = () => crypto.getRandomValues(new Uint8Array(32));

/** Submits `form` with the fields that `ask` gives, or says why not. */
function beforeSubmit(form, ask) {
  form?.addEventListener("submit", async (event) => {
    event.preventDefault();
    try {
      for (const [name, value] of Object.entries(await ask())) form.elements[name].value = value;
      form.submit();
    } catch (error) {
      const cause = error.name === "NotAllowedError" ? "the passkey was cancelled, or is not on this device" : error.message;
      form.querySelector(".problem").textContent = `Nothing was changed: ${cause}.`;
    }
  });
}

const secret = location.hash.slice(1);
const login = document.querySelector("form#login");
if (login && secret) {
  history.replaceState(null, "", location.pathname);
  login.elements.secret.value = secret;
  login.submit();
}
if (login) addEventListener("hashchange", () => location.reload());

beforeSubmit(document.querySelector("form#enrol"), async () => {
  const { id, response } = await navigator.credentials.create({
    publicKey: {
      rp: { name: "sayso" },
      user: { id: random(), name: "sayso", displayName: "sayso" },
      // No attestation is read, so this proves nothing. The owner vouches for the key by signing in the terminal.
      challenge: random(),
      pubKeyCredParams: [-7, -8, -257].map((alg) => ({ type: "public-key", alg })),
      authenticatorSelection: { userVerification: "required", residentKey: "preferred" },
    },
  });
  const [algorithm, key] = [response.getPublicKeyAlgorithm(), response.getPublicKey()];
  return { secret: location.hash.slice(1), credential: id, algorithm, public_key: toText(key) };
});

for (const form of document.querySelectorAll("form[data-challenge]")) {
  beforeSubmit(form, async () => {
    const { id, response } = await navigator.credentials.get({
      publicKey: {
        challenge: toBytes(form.dataset.challenge),
        allowCredentials: form.dataset.passkeys.split(" ").map((key) => ({ type: "public-key", id: toBytes(key) })),
        userVerification: "required",
      },
    });
    const assertion = {
      credential: id,
      authenticator_data: toText(response.authenticatorData),
      client_data: toText(response.clientDataJSON),
      signature: toText(response.signature),
    };
    return { assertion: JSON.stringify(assertion) };
  });
}

// The grant form shows only the scopes that narrow something ticked.
const grant = document.querySelector("form#grant");
function showScopes() {
  const wanted = [...grant.querySelectorAll("[data-scope]:checked")].flatMap((box) => box.dataset.scope.split(" "));
  for (const field of grant.querySelectorAll("[data-dimension]")) field.hidden = !wanted.includes(field.dataset.dimension);
}
if (grant) {
  grant.addEventListener("change", showScopes);
  addEventListener("pageshow", showScopes);
}
