"""What the tests of all the tools share."""

ADMIN = "an-admin-token-for-these-tests-only"
TEXT = "😀 Καλημέρα.\r\nΗ γάτα κοιμάται στην αυλή."
"""An emoji and a CRLF come before the words that matter, and one of those is a multiword token."""
ENTITY_TEXT = "😀 Η Μαρία Νικολάου είδε την Αθήνα.\r\nΗ Άννα μένει στην Πάτρα."


def corpus(api, model, role="train", layer=None):
    """Give each sentence's words and their labels in a layer, by its text."""

    def label(word):
        return word.get("labels", {}).get(layer) if layer else word["tag"]

    found = api.get(f"/v1/models/{model}/corpus/sentences", role=role, limit=1000)["sentences"]
    return {s["text"]: [(word["form"], label(word)) for word in s["words"]] for s in found}


def labelled(api, model, role="train", layer=None):
    """Give the label of each labelled word, by its form."""
    sentences = corpus(api, model, role, layer).values()
    return {form: tag for words in sentences for form, tag in words if tag}


def revision(api, model):
    return len(api.get(f"/v1/models/{model}/corpus/changes", limit=1000)["changes"])


def token(api, scope, model=None):
    body = {"name": f"{scope}-{model}", "scope": scope, "model": model}
    return api.post("/v1/tokens", body)["token"]


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def span_of(text, part):
    start = text.index(part)
    return start, start + len(part)
