// Making a passkey, and asking it to sign.

const toBytes = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
const toText = (bytes) =>
  btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
const random = () => crypto.getRandomValues(new Uint8Array(32));

/** Submits `form` with the fields that `ask` gives, or says why not. */
function beforeSubmit(form, ask) {
  form?.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      for (const [name, value] of Object.entries(await ask())) form.elements[name].value = value;
      // A script's submission leaves out the button that was pressed.
      const { name, value } = event.submitter ?? {};
      const pressed = Object.assign(document.createElement("input"), { type: "hidden", name, value, disabled: !name });
      form.append(pressed);
      form.submit();
      pressed.remove();
    } catch (error) {
      const cause = error.name === "NotAllowedError" ? "the passkey was cancelled, or is not on this device" : error.message;
      form.querySelector(".problem").textContent = `Nothing was changed: ${cause}.`;
    }
    form.ariaBusy = null;
  });
}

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
