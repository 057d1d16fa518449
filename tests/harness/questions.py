"""A sample of each kind of question, as fields for `Caller.submit`."""


def question(text="Which region?", labels=("Paris, France", "Oslo"), **fields):
    options = [{"label": label, "description": f"Runs in {label}"} for label in labels]
    return {"question": text, "header": "Region", "multiSelect": False, "options": options} | fields


def asking(*questions):
    return {"tool": "AskUserQuestion", "input": {"questions": list(questions)}}


def form(schema, prompt="Where does the refund go?"):
    return {"tool": "AskUserForm", "input": {"prompt": prompt, "schema": schema}}


CHECKS = question("Which checks?", ("Lint, then types", "Unit", "Browser"), header="Checks", multiSelect=True)
TWO = asking(question(), CHECKS)
PAYEE = {
    "type": "object",
    "properties": {
        "account": {"type": "integer", "minimum": 1, "description": "As on the statement"},
        "urgent": {"type": "boolean"},
        "contact": {
            "type": "object",
            "properties": {"password": {"type": "string"}},
            "required": ["password"],
        },
        "tags": {"type": "array", "items": {"type": "string"}},
        "note": {"type": "string"},
    },
    "required": ["account", "urgent", "contact", "tags"],
}
FILLED = {"account": 2**63 + 1, "urgent": False, "contact": {"password": "swordfish"}, "tags": ["a, b"]}
